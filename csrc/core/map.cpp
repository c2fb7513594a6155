#include "core/map.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"

namespace augfuse {
namespace {

constexpr double kConvergedPixels = 1e-4;
constexpr int kMaxIterations = 60, kMaxHalvings = 20, kFallbackStarts = 4;

double distance(Point a, Point b) { return std::hypot(a.x - b.x, a.y - b.y); }

// The derivative of `source_of`.
Affine<double> jacobian(const Map& map, Point output) {
  const Point u = map.to_knots(output);
  Affine<double> slope = map.affine;
  for (const Knot<double>& knot : map.knots) {
    const double dx = u.x - knot.x, dy = u.y - knot.y;
    const double rate = 2 * (log2_precise(dx * dx + dy * dy + kTinySquare) + std::numbers::log2e);
    slope.xx += knot.weight_x * rate * dx;
    slope.xy += knot.weight_x * rate * dy;
    slope.yx += knot.weight_y * rate * dx;
    slope.yy += knot.weight_y * rate * dy;
  }
  slope = slope.after(map.to_knots);
  slope.x0 = slope.y0 = 0;
  return slope;
}

// Newton's method, halving each step until it brings the position closer.
std::optional<Point> solve_from(const Map& map, Point guess, Point target) {
  Point reached = map.source_of(guess);
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const Point step = jacobian(map, guess).inverse()({target.x - reached.x, target.y - reached.y});
    const double length = std::hypot(step.x, step.y), miss = distance(reached, target);
    if (!std::isfinite(length)) break;
    if (length < kConvergedPixels) return Point{guess.x + step.x, guess.y + step.y};
    int halvings = 0;
    for (double share = 1; halvings < kMaxHalvings; ++halvings, share /= 2) {
      const Point trial{guess.x + share * step.x, guess.y + share * step.y};
      reached = map.source_of(trial);
      if (distance(reached, target) < miss) {
        guess = trial;
        break;
      }
    }
    if (halvings == kMaxHalvings) break;
  }
  return std::nullopt;
}

std::optional<Point> invert_spline(const Map& map, Point input) {
  const Affine<double> from_knots = map.to_knots.inverse();
  if (const auto found = solve_from(map, from_knots(map.affine.inverse()(input)), input)) {
    return found;
  }

  // A fold lay in the way: start again from the knots whose sources are closest.
  std::vector<std::pair<double, Point>> starts;
  for (const Knot<double>& knot : map.knots) {
    const Point start = from_knots({knot.x, knot.y});
    starts.emplace_back(distance(map.source_of(start), input), start);
  }
  std::ranges::sort(starts, {}, &std::pair<double, Point>::first);
  starts.resize(std::min<size_t>(starts.size(), kFallbackStarts));
  for (const auto& [miss, start] : starts) {
    if (const auto found = solve_from(map, start, input)) return found;
  }
  return std::nullopt;
}

Affine<double> as_affine(const Window& window) {
  return {double(window.x.step), 0, double(window.x.first), 0, double(window.y.step),
          double(window.y.first)};
}

Map straight(Map::Kind kind, Size from, Size to, const Affine<double>& affine) {
  Map map;
  map.kind = kind;
  map.from = from;
  map.to = to;
  map.affine = affine;
  return map;
}

}  // namespace

Map Map::of_window(Size from, const Window& window) {
  return straight(Kind::kWindow, from, window.size, as_affine(window));
}

Map Map::of_resize(Size from, Size to) {
  const double x = double(from.width) / to.width, y = double(from.height) / to.height;
  Map map = straight(Kind::kResize, from, to, {x, 0, (x - 1) / 2, 0, y, (y - 1) / 2});
  map.border = Border::kReplicate;
  return map;
}

Map Map::of_shift(Size from, Size to, int x, int y, Border border) {
  Map map = straight(Kind::kShift, from, to, {1, 0, double(-x), 0, 1, double(-y)});
  map.border = border;
  map.is_whole_shift = true;
  map.interpolation = Interpolation::kNearest;
  return map;
}

Map Map::of_affine(Size from, Size to, const Affine<double>& affine) {
  return straight(Kind::kAffine, from, to, affine);
}

Window Map::window() const {
  return {{int(affine.x0), int(affine.xx)}, {int(affine.y0), int(affine.yy)}, to};
}

Point Map::source_of(Point output) const {
  double x[] = {output.x}, y[] = {output.y};
  map_directly(*this, knots.data(), knot_count, x, y);
  return {x[0], y[0]};
}

std::optional<Point> Map::image_of(Point input) const {
  switch (kind) {
    case Kind::kResize:  // written out, so that the image's edges land exactly on the output's
      return Point{(input.x + 0.5) * to.width / from.width - 0.5,
                   (input.y + 0.5) * to.height / from.height - 0.5};
    case Kind::kWindow:
    case Kind::kShift:
    case Kind::kAffine:
      return affine.inverse()(input);
    case Kind::kSpline:
      return invert_spline(*this, input);
  }
  __builtin_unreachable();
}

void Map::look_through(const Window& window) {
  Affine<double>& outermost = kind == Kind::kSpline ? to_knots : affine;
  outermost = outermost.after(as_affine(window));
  to = window.size;
}

Interpolation parse_interpolation(std::string_view name) {
  if (name == "bilinear") return Interpolation::kBilinear;
  if (name == "nearest") return Interpolation::kNearest;
  fail("interpolation must be \"bilinear\" or \"nearest\", but is \"", name, "\"");
}

Border parse_border(std::string_view name) {
  if (name == "constant") return Border::kConstant;
  if (name == "replicate") return Border::kReplicate;
  if (name == "reflect") return Border::kReflect;
  fail("border must be \"constant\", \"replicate\" or \"reflect\", but is \"", name, "\"");
}

}  // namespace augfuse
