#include "core/warp.h"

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
Affine<double> jacobian(const Warp& warp, Point output) {
  const Point u = warp.stage.to_knots(output);
  Affine<double> slope = warp.stage.affine;
  for (const Knot<double>& knot : warp.knots) {
    const double dx = u.x - knot.x, dy = u.y - knot.y;
    const double rate = 2 * (log2_precise(dx * dx + dy * dy + kTinySquare) + std::numbers::log2e);
    slope.xx += knot.weight_x * rate * dx;
    slope.xy += knot.weight_x * rate * dy;
    slope.yx += knot.weight_y * rate * dx;
    slope.yy += knot.weight_y * rate * dy;
  }
  slope = slope.after(warp.stage.to_knots);
  slope.x0 = slope.y0 = 0;
  return slope;
}

// Newton's method, halving each step until it brings the position closer.
std::optional<Point> solve_from(const Warp& warp, Point guess, Point target) {
  Point reached = warp.source_of(guess);
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const Point step =
        jacobian(warp, guess).inverse()({target.x - reached.x, target.y - reached.y});
    const double length = std::hypot(step.x, step.y), miss = distance(reached, target);
    if (!std::isfinite(length)) break;
    if (length < kConvergedPixels) return Point{guess.x + step.x, guess.y + step.y};
    int halvings = 0;
    for (double share = 1; halvings < kMaxHalvings; ++halvings, share /= 2) {
      const Point trial{guess.x + share * step.x, guess.y + share * step.y};
      reached = warp.source_of(trial);
      if (distance(reached, target) < miss) {
        guess = trial;
        break;
      }
    }
    if (halvings == kMaxHalvings) break;
  }
  return std::nullopt;
}

}  // namespace

Point Warp::source_of(Point output) const {
  double x[] = {output.x}, y[] = {output.y};
  map_directly(stage, knots.data(), stage.knots, x, y);
  return {x[0], y[0]};
}

std::optional<Point> Warp::image_of(Point input) const {
  const Affine<double> from_knots = stage.to_knots.inverse();
  const Point affine_guess = from_knots(stage.affine.inverse()(input));
  if (knots.empty()) return affine_guess;
  if (const auto found = solve_from(*this, affine_guess, input)) return found;

  // A fold lay in the way: start again from the knots whose sources are closest.
  std::vector<std::pair<double, Point>> starts;
  for (const Knot<double>& knot : knots) {
    const Point start = from_knots({knot.x, knot.y});
    starts.emplace_back(distance(source_of(start), input), start);
  }
  std::ranges::sort(starts, {}, &std::pair<double, Point>::first);
  starts.resize(std::min<size_t>(starts.size(), kFallbackStarts));
  for (const auto& [miss, start] : starts) {
    if (const auto found = solve_from(*this, start, input)) return found;
  }
  return std::nullopt;
}

void Warp::look_through(const Window& window) {
  const Affine<double> view{double(window.x.step),  0,
                            double(window.x.first), 0,
                            double(window.y.step),  double(window.y.first)};
  Affine<double>& outermost = knots.empty() ? stage.affine : stage.to_knots;
  outermost = outermost.after(view);
}

Border parse_border(std::string_view name) {
  if (name == "constant") return Border::kConstant;
  if (name == "replicate") return Border::kReplicate;
  if (name == "reflect") return Border::kReflect;
  fail("border must be \"constant\", \"replicate\" or \"reflect\", but is \"", name, "\"");
}

}  // namespace augfuse
