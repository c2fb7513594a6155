#pragma once

#include <span>

#include "core/map.h"

namespace augfuse {

inline constexpr int kMaxControlPoints = 1024;

// The linear system of a thin-plate spline with knots at `dst`, factored once in float64.
// Both functions throw std::invalid_argument naming the cause.
class SplineSystem {
 public:
  SplineSystem(std::span<const Point> dst, double smoothing);

  // The map that takes each `dst` to its `src`, in pixels. `to_dst` maps output pixels to the
  // frame of `dst`, by scale and shift. The fit must be accurate over an output of `size`.
  Map fit(std::span<const Point> src, const Affine<double>& to_dst, Size size) const;

 private:
  void factor();
  void solve(std::vector<Point>& right_side) const;
  std::vector<Point> residual(std::span<const Point> src, std::span<const Point> solution) const;
  Map as_map(std::span<const Point> solution, const Affine<double>& to_dst) const;

  Affine<double> dst_to_knots_;  // centres `dst` and scales its diagonal to 1
  std::vector<Point> knots_;
  double ridge_, least_pivot_ = 1;
  int order_;
  std::vector<double> factors_;
  std::vector<int> pivots_;
};

// Reads (x, y) pairs, refusing NaN, infinity and absurd magnitudes.
std::vector<Point> finite_points(std::span<const double> coordinates, std::string_view name);
void require_finite(std::span<const double> coordinates, std::string_view name);

// Pixels of an image of `size` to the frame in which its edges are -1 and 1.
Affine<double> pixels_to_normalized(Size size);

}  // namespace augfuse
