// How both back ends find a spline over a square of pixels, to within 1/32 px, at far less than a
// logarithm per knot and pixel. The knots are split in two. The sum of the far ones is smooth over
// the square, so a bicubic through 4x4 Chebyshev nodes stands in for it; the near ones are added
// exactly at every pixel. A bound on each knot's interpolation error decides the split, and a bound
// on rounding decides between float32 and float64.
#pragma once

#include <cmath>

#include "core/packed_map.h"

namespace augfuse {

// Shares of the 1/32 px allowed in all. The fit and the float32 result spend the rest.
inline constexpr double kCubicErrorPixels = 1.0 / 64;
inline constexpr double kRoundingErrorPixels = 1.0 / 100;

// The four Chebyshev nodes of [-1/2, 1/2].
AF_INLINE constexpr double cubic_node(int index) {
  const double distance = index == 0 || index == 3 ? 0.46193976625564337 : 0.19134171618254492;
  return index < 2 ? -distance : distance;
}

// A coefficient of the cubic through `values` at the nodes. Even powers see only the sums of
// opposite nodes, and odd ones their differences.
template <class V>
AF_INLINE V coefficient_of(int power, const V (&values)[4]) {
  const bool is_odd = power & 1, is_high = power & 2;
  const double outer = is_odd ? (is_high ? 6.122934917841435 : -0.22417076458398227)
                              : (is_high ? 2.8284271247461903 : -0.10355339059327373);
  const double inner = is_odd ? (is_high ? -14.782072520180584 : 3.1543220298989496)
                              : (is_high ? -2.8284271247461903 : 0.6035533905932737);
  const double sign = is_odd ? -1 : 1;
  return outer * (values[3] + sign * values[0]) + inner * (values[2] + sign * values[1]);
}

template <class Coefficient, class V>
AF_INLINE V cubic(const Coefficient (&c)[4], V t) {
  return c[0] + t * (c[1] + t * (c[2] + t * c[3]));
}

// The square, in the knots' frame, around the `size` pixels about `centre`.
struct SquareInKnots {
  Point middle;
  double side;

  SquareInKnots() = default;
  AF_INLINE SquareInKnots(const PackedMap& map, Point centre, Point size)
      : middle(map.to_knots(centre)),
        side(greater(fabs(map.to_knots.xx) * size.x, fabs(map.to_knots.yy) * size.y)) {}

  AF_INLINE Knot<double> centred(const Knot<double>& knot) const {
    return {knot.x - middle.x, knot.y - middle.y, knot.weight_x, knot.weight_y};
  }
};

template <class Real>
AF_INLINE Real weight_of(const Knot<Real>& knot) {
  return square_root(knot.weight_x * knot.weight_x + knot.weight_y * knot.weight_y);
}

// Bounds the error of the bicubic for a centred knot. A square of side S has S^2 times the error of
// a unit square, since rescaling changes the term only by a quadratic, which a cubic reproduces.
// A native test scans the knot's positions.
template <class Real>
AF_INLINE Real cubic_error(const Knot<Real>& knot, Real weight, Real side) {
  const Real area = side * side, square = knot.x * knot.x + knot.y * knot.y;
  return quotient(Real(0.012) * weight * area * area,
                  greater(square - Real(0.5) * area, Real(0.06) * area));
}

// Noise at the nodes grows by at most this within the square: their Lebesgue constant, squared.
inline constexpr float kNodeNoiseGain = 3.42f;

// Summing the far knots in float32 is quicker, and its noise comes out of the cubic's budget.
AF_INLINE bool sums_far_knots_in_float(const PackedMap& map) {
  return kNodeNoiseGain * map.float_error <= float(kCubicErrorPixels / 2);
}
AF_INLINE float cubic_budget(const PackedMap& map) {
  const float noise = sums_far_knots_in_float(map) ? kNodeNoiseGain * map.float_error : 0;
  return float(kCubicErrorPixels) - noise;
}

// A near knot's term is weight * s * log2(s / this), which keeps it small.
template <class Real>
AF_INLINE float farthest_square(const Knot<Real>& knot, Real side) {
  const Real x = std::abs(knot.x) + side / 2, y = std::abs(knot.y) + side / 2;
  return static_cast<float>(x * x + y * y) + kTinySquare;
}

// How many units of rounding, times its weight and farthest square, a near knot's term may be off.
AF_INLINE float near_rounding_units(float near_knots) { return 8 + square_root(near_knots); }

}  // namespace augfuse
