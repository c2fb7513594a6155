#include "kernels/warp/spline_fit.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"

namespace augfuse {
namespace {

// A share of the 1/32 px allowed in all. The kernels spend the rest.
constexpr double kFitErrorPixels = 1.0 / 512;

constexpr double kMinThickness = 1e-6;  // of the landmarks, as a share of their length
constexpr double kMaxCoordinate = 1e15;

// s log2(s) is this many times the r^2 ln(r) that defines `smoothing`.
constexpr double kKernelScale = 2 * std::numbers::log2e;

void require_spread(std::span<const Point> points) {
  const Point origin = points[0];
  const Point far = *std::ranges::max_element(
      points, {}, [&](Point point) { return squared_distance(point, origin); });
  const bool spread = std::ranges::any_of(points, [&](Point point) {
    const double area =
        (far.x - origin.x) * (point.y - origin.y) - (far.y - origin.y) * (point.x - origin.x);
    return std::abs(area) > kMinThickness * squared_distance(far, origin);
  });
  require(spread, "the points of dst are collinear (all on one line), which defines no warp");
}

// The corners, edge midpoints and centre of an output.
std::array<Point, 9> probes(Size size) {
  std::array<Point, 9> points;
  for (int i = 0; i < 9; ++i) {
    points[i] = {(i % 3) * 0.5 * size.width - 0.5, (i / 3) * 0.5 * size.height - 0.5};
  }
  return points;
}

// What one unit of relative rounding costs, in pixels, when the knots are summed directly.
double rounding_gain(const Map& map, Size size) {
  const Point a = map.to_knots(probes(size).front()), b = map.to_knots(probes(size).back());
  double terms = 0;
  for (const Knot<double>& knot : map.knots) {
    const Point farthest{std::max(std::abs(a.x - knot.x), std::abs(b.x - knot.x)),
                         std::max(std::abs(a.y - knot.y), std::abs(b.y - knot.y))};
    const double square = squared_distance(farthest, {0, 0});
    // Bounds s log2(s) and s times its slope, for s up to `square`.
    const double peak = square * (std::abs(log2_precise(square)) + std::numbers::log2e);
    terms += distance({knot.weight_x, knot.weight_y}, {0, 0}) *
             std::max(peak, std::min(2 * std::sqrt(square), 1.1));
  }
  const double reach = std::max({std::abs(a.x), std::abs(a.y), std::abs(b.x), std::abs(b.y)}) +
                       std::max(std::abs(map.to_knots.x0), std::abs(map.to_knots.y0));
  const Affine<double>& m = map.affine;
  const double linear = std::abs(m.xx) + std::abs(m.xy) + std::abs(m.yx) + std::abs(m.yy);
  const double additions = std::sqrt(double(map.knot_count));
  return (6 + additions) * terms +
         (4 + additions) * (linear * reach + std::abs(m.x0) + std::abs(m.y0));
}

}  // namespace

SplineSystem::SplineSystem(std::span<const Point> dst, double smoothing) {
  require(dst.size() >= 3 && dst.size() <= kMaxControlPoints, "src and dst must have 3 to ",
          kMaxControlPoints, " control points, but have ", dst.size());
  require(smoothing >= 0 && std::isfinite(smoothing),
          "smoothing must be finite and not negative, but is ", smoothing);
  require_spread(dst);

  const auto [left, right] = std::ranges::minmax(dst, {}, &Point::x);
  const auto [top, bottom] = std::ranges::minmax(dst, {}, &Point::y);
  const double scale = 1 / distance({left.x, top.y}, {right.x, bottom.y});
  dst_to_knots_ = {scale, 0,     -scale * (left.x + right.x) / 2,
                   0,     scale, -scale * (top.y + bottom.y) / 2};
  for (Point point : dst) knots_.push_back(dst_to_knots_(point));
  ridge_ = kKernelScale * smoothing * scale * scale;

  const int count = static_cast<int>(dst.size());
  order_ = count + 3;
  factors_.resize(order_ * order_);
  const auto set = [&](int i, int j, double value) {
    factors_[i * order_ + j] = factors_[j * order_ + i] = value;
  };
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < i; ++j) {
      require(smoothing > 0 || dst[i] != dst[j], "points ", j, " and ", i,
              " of dst are the same; remove the repeated landmark or set smoothing above 0");
      set(i, j, radial(knots_[i].x - knots_[j].x, knots_[i].y - knots_[j].y));
    }
    set(i, i, ridge_);
    set(i, count, knots_[i].x);
    set(i, count + 1, knots_[i].y);
    set(i, count + 2, 1);
  }
  factor();
}

// LU with partial pivoting. A zero pivot leaves NaN, which `fit` refuses.
void SplineSystem::factor() {
  const auto row = [&](int i) { return factors_.data() + i * order_; };
  pivots_.resize(order_);
  for (int k = 0; k < order_; ++k) {
    int best = k;
    for (int i = k + 1; i < order_; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(best)[k])) best = i;
    }
    pivots_[k] = best;
    if (best != k) std::swap_ranges(row(k), row(k) + order_, row(best));
    const double* __restrict pivot = row(k);
    least_pivot_ = std::min(std::abs(pivot[k]), least_pivot_);
    for (int i = k + 1; i < order_; ++i) {
      double* __restrict target = row(i);
      const double multiple = target[k] /= pivot[k];
      for (int j = k + 1; j < order_; ++j) target[j] -= multiple * pivot[j];
    }
  }
}

void SplineSystem::solve(std::vector<Point>& right_side) const {
  const auto eliminate = [&](int i, int begin, int end) {
    Point value = right_side[i];
    for (int j = begin; j < end; ++j) {
      value.x -= factors_[i * order_ + j] * right_side[j].x;
      value.y -= factors_[i * order_ + j] * right_side[j].y;
    }
    return value;
  };
  for (int i = 0; i < order_; ++i) std::swap(right_side[i], right_side[pivots_[i]]);
  for (int i = 0; i < order_; ++i) right_side[i] = eliminate(i, 0, i);
  for (int i = order_ - 1; i >= 0; --i) {
    const Point value = eliminate(i, i + 1, order_);
    right_side[i] = {value.x / factors_[i * order_ + i], value.y / factors_[i * order_ + i]};
  }
}

// In extended precision, so that it also shows the rounding of the matrix itself.
std::vector<Point> SplineSystem::residual(std::span<const Point> src,
                                          std::span<const Point> solution) const {
  using Wide = long double;
  std::vector<std::array<Wide, 2>> sums(order_);
  const auto couple = [&](int i, int j, Wide entry) {
    sums[i][0] += entry * solution[j].x;
    sums[i][1] += entry * solution[j].y;
    if (i == j) return;
    sums[j][0] += entry * solution[i].x;
    sums[j][1] += entry * solution[i].y;
  };
  const int count = order_ - 3;
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < i; ++j) {
      const Wide dx = Wide(knots_[i].x) - knots_[j].x, dy = Wide(knots_[i].y) - knots_[j].y;
      const Wide square = dx * dx + dy * dy;
      couple(i, j, square * std::log2(square + kTinySquare));
    }
    couple(i, i, ridge_);
    couple(i, count, knots_[i].x);
    couple(i, count + 1, knots_[i].y);
    couple(i, count + 2, 1);
  }
  std::vector<Point> result(order_);
  for (int i = 0; i < order_; ++i) {
    const Point target = i < count ? src[i] : Point{0, 0};
    result[i] = {double(target.x - sums[i][0]), double(target.y - sums[i][1])};
  }
  return result;
}

Map SplineSystem::as_map(std::span<const Point> solution, const Affine<double>& to_dst) const {
  Map map;
  map.kind = Map::Kind::kSpline;
  map.knot_count = order_ - 3;
  map.to_knots = dst_to_knots_.after(to_dst);
  const auto affine = solution.last(3);
  map.affine = {affine[0].x, affine[1].x, affine[2].x, affine[0].y, affine[1].y, affine[2].y};
  map.knots.reserve(knots_.size());
  for (size_t i = 0; i < knots_.size(); ++i) {
    map.knots.push_back({knots_[i].x, knots_[i].y, solution[i].x, solution[i].y});
  }
  return map;
}

Map SplineSystem::fit(std::span<const Point> src, const Affine<double>& to_dst, Size size) const {
  std::vector<Point> solution(src.begin(), src.end());
  solution.resize(order_);
  solve(solution);
  Map map = as_map(solution, to_dst);
  map.to = size;
  const double gain = rounding_gain(map, size);
  map.float_error = static_cast<float>(0x1p-24 * gain);

  // Rounding in the matrix is magnified by about the inverse of the least distance between knots,
  // or of their thickness, whose square is about the least pivot. Most fits are far from needing a
  // measure.
  const Point corner = map.to_knots(probes(size).front()),
              opposite = map.to_knots(probes(size).back());
  const double reach = 1 + squared_distance(corner, {0, 0}) + squared_distance(opposite, {0, 0});
  if (0x1p-53 * gain * order_ * reach <= kFitErrorPixels / 100 * std::sqrt(least_pivot_))
    return map;

  // The spline through the residual is the error of the fit.
  std::vector<Point> correction = residual(src, solution);
  solve(correction);
  const Map error = as_map(correction, to_dst);
  const bool accurate = std::ranges::all_of(probes(size), [&](Point probe) {
    return distance(error.source_of(probe), {0, 0}) + 0x1p-53 * gain <= kFitErrorPixels;
  });
  require(accurate,
          "float64 cannot hold this spline: points of dst are too close together for how "
          "differently they move; merge them or set smoothing above 0");
  return map;
}

void require_finite(std::span<const double> coordinates, std::string_view name) {
  for (size_t i = 0; i + 1 < coordinates.size(); i += 2) {
    const double x = coordinates[i], y = coordinates[i + 1];
    if (std::abs(x) <= kMaxCoordinate && std::abs(y) <= kMaxCoordinate) continue;
    fail(name, " must be finite and at most ", kMaxCoordinate, ", but holds (", x, ", ", y, ")");
  }
}

std::vector<Point> finite_points(std::span<const double> coordinates, std::string_view name) {
  require_finite(coordinates, name);
  std::vector<Point> points(coordinates.size() / 2);
  for (size_t i = 0; i < points.size(); ++i)
    points[i] = {coordinates[2 * i], coordinates[2 * i + 1]};
  return points;
}

Affine<double> pixels_to_normalized(Size size) {
  return {2.0 / size.width, 0, 1.0 / size.width - 1, 0, 2.0 / size.height, 1.0 / size.height - 1};
}

}  // namespace augfuse
