#include "recipe/labels/outline.h"

#include <algorithm>
#include <cmath>

#include "core/map.h"

namespace augfuse {
namespace {

constexpr double kStraightPixels = 0.02;
constexpr int kMaxHalvings = 7;
// Of edges that prove bent, and so beyond the one look that each piece gets.
constexpr int kMostSpareCuts = 1024;

Point between(Point a, Point b, double share) {
  return {a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)};
}

// Twice the area of a triangle, with the sign of its turn.
double turn(Point a, Point b, Point c) {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

struct Tracer {
  const std::function<std::optional<Point>(Point)>& map;
  Outline traced;
  int spare_cuts = kMostSpareCuts;

  struct Vertex {
    Point from;
    std::optional<Point> to;
  };
  Vertex vertex(Point from) const { return {from, map(from)}; }

  // Adds what lies after `a`, up to and including `b`.
  void trace(const Vertex& a, const Vertex& b, int halvings_left) {
    if (halvings_left > 0 && (a.to || b.to)) {
      const Vertex middle = vertex(between(a.from, b.from, 0.5));
      const bool is_straight =
          a.to && b.to && middle.to &&
          distance(between(*a.to, *b.to, 0.5), *middle.to) <= 4 * kStraightPixels;
      const int left = is_straight || --spare_cuts < 0 ? 0 : halvings_left - 1;
      trace(a, middle, left);
      return trace(middle, b, left);
    }
    if (b.to) traced.push_back(*b.to);
  }
};

}  // namespace

// By Andrew's monotone chain.
Outline convex_hull(Outline points) {
  std::ranges::sort(points, {}, [](Point point) { return std::pair(point.x, point.y); });
  Outline hull;
  for (int side = 0; side < 2; ++side, std::ranges::reverse(points)) {
    const size_t start = hull.size();
    for (Point point : points) {
      while (hull.size() > start + 1 && turn(hull.end()[-2], hull.back(), point) <= 0)
        hull.pop_back();
      hull.push_back(point);
    }
    hull.pop_back();
  }
  return hull;
}

Outline cut(const Outline& outline, const std::function<double(Point)>& depth) {
  Outline kept;
  kept.reserve(outline.size() + 2);
  for (size_t i = 0; i < outline.size(); ++i) {
    const Point a = outline[i], b = outline[(i + 1) % outline.size()];
    const double at_a = depth(a), at_b = depth(b);
    if (at_a >= 0) kept.push_back(a);
    if ((at_a >= 0) != (at_b >= 0)) kept.push_back(between(a, b, at_a / (at_a - at_b)));
  }
  return kept;
}

double pieces_of(const Outline& outline, double spacing) {
  double pieces = double(outline.size());
  for (size_t i = 1; i < outline.size(); ++i) {
    pieces += distance(outline[i - 1], outline[i]) / spacing;
  }
  return pieces;
}

Outline untangled(Outline outline, Size frame, double spacing) {
  // Tracing cuts no edge that is under a pixel long, and leaves none longer than `spacing`.
  constexpr double kMostFrames = 2;
  const double perimeter = 2.0 * (frame.width + frame.height);
  const bool is_tangled = pieces_of(outline, spacing) > kMostFrames * perimeter + kMostSpareCuts;
  return is_tangled ? convex_hull(std::move(outline)) : outline;
}

Outline clipped(Outline outline, Size size) {
  const auto [low, high] = bounds(outline);
  if (low.x >= -0.5 && low.y >= -0.5 && high.x <= size.width - 0.5 && high.y <= size.height - 0.5)
    return outline;
  if (high.x < -0.5 || high.y < -0.5 || low.x > size.width - 0.5 || low.y > size.height - 0.5)
    return {};
  return within(std::move(outline), {-0.5, -0.5}, {size.width - 0.5, size.height - 0.5});
}

Outline within(Outline outline, Point low, Point high) {
  outline = cut(outline, [=](Point p) { return p.x - low.x; });
  outline = cut(outline, [=](Point p) { return p.y - low.y; });
  outline = cut(outline, [=](Point p) { return high.x - p.x; });
  return cut(outline, [=](Point p) { return high.y - p.y; });
}

Outline mapped(const Outline& outline, const std::function<std::optional<Point>(Point)>& map,
               std::optional<double> spacing) {
  Tracer tracer{map, {}};
  tracer.traced.reserve(outline.size());
  Tracer::Vertex previous = tracer.vertex(outline.back());
  for (Point corner : outline) {
    const Point start = previous.from;
    const double length = distance(corner, start);
    const int pieces = spacing ? static_cast<int>(length / *spacing) + 1 : 1;
    for (int piece = 1; piece <= pieces; ++piece) {
      const Tracer::Vertex next =
          tracer.vertex(piece == pieces ? corner : between(start, corner, double(piece) / pieces));
      tracer.trace(previous, next, spacing && length > 1 ? kMaxHalvings : 0);
      previous = next;
    }
  }
  return tracer.traced;
}

std::pair<Point, Point> bounds(const Outline& outline) {
  if (outline.empty()) return {{-0.5, -0.5}, {-0.5, -0.5}};
  const auto [left, right] = std::ranges::minmax(outline, {}, &Point::x);
  const auto [top, bottom] = std::ranges::minmax(outline, {}, &Point::y);
  return {{left.x, top.y}, {right.x, bottom.y}};
}

double area(const Outline& outline) { return std::abs(signed_area(outline)); }

double signed_area(const Outline& outline) {
  double twice = 0;
  for (size_t i = 2; i < outline.size(); ++i) twice += turn(outline[0], outline[i - 1], outline[i]);
  return twice / 2;
}

}  // namespace augfuse
