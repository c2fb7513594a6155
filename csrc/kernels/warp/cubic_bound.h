#pragma once

#include "core/lanes.h"

namespace augfuse {

// The Chebyshev nodes of [-1/2, 1/2], and the matrix from values there to a cubic's coefficients.
inline constexpr double kCubicNodes[4] = {-0.46193976625564337, -0.19134171618254492,
                                          0.19134171618254492, 0.46193976625564337};
inline constexpr double kNodesToPowers[4][4] = {
    {-0.10355339059327373, 0.6035533905932737, 0.6035533905932737, -0.10355339059327373},
    {0.22417076458398227, -3.1543220298989496, 3.1543220298989496, -0.22417076458398227},
    {2.8284271247461903, -2.8284271247461903, -2.8284271247461903, 2.8284271247461903},
    {-6.122934917841435, 14.782072520180584, -14.782072520180584, 6.122934917841435}};

// Noise at the nodes grows by at most this within the square: their Lebesgue constant, squared.
inline constexpr double kNodeNoiseGain = 3.42;

// Bounds the error of the bicubic over a unit square for a knot of unit weight at squared distance
// `square` from its centre. A square of side S has S^2 times the error, since rescaling changes the
// term only by a quadratic, which a cubic reproduces. A native test scans the knot's positions.
AF_INLINE double cubic_error_bound(double square) { return 0.012 / greater(square - 0.5, 0.06); }

}  // namespace augfuse
