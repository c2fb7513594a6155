#include "recipe/outline.h"

#include <algorithm>
#include <cmath>

#include "core/map.h"

namespace augfuse {
namespace {

constexpr double kStraightPixels = 0.02;
constexpr int kMaxHalvings = 7;

Point between(Point a, Point b, double share) {
  return {a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)};
}

// Keeps the side where `depth` is not negative.
template <class Depth>
Outline cut(const Outline& outline, Depth depth) {
  Outline kept;
  kept.reserve(outline.size() + 2);
  for (size_t i = 0; i < outline.size(); ++i) {
    const Point a = outline[i], b = outline[(i + 1) % outline.size()];
    if (depth(a) >= 0) kept.push_back(a);
    if ((depth(a) >= 0) != (depth(b) >= 0))
      kept.push_back(between(a, b, depth(a) / (depth(a) - depth(b))));
  }
  return kept;
}

struct Tracer {
  const std::function<std::optional<Point>(Point)>& map;
  Outline traced;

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
      trace(a, middle, is_straight ? 0 : halvings_left - 1);
      return trace(middle, b, is_straight ? 0 : halvings_left - 1);
    }
    if (b.to) traced.push_back(*b.to);
  }
};

}  // namespace

Outline clipped(Outline outline, Size size) {
  const auto [low, high] = bounds(outline);
  if (low.x >= -0.5 && low.y >= -0.5 && high.x <= size.width - 0.5 && high.y <= size.height - 0.5)
    return outline;
  outline = cut(outline, [](Point p) { return p.x + 0.5; });
  outline = cut(outline, [](Point p) { return p.y + 0.5; });
  outline = cut(outline, [&](Point p) { return size.width - 0.5 - p.x; });
  return cut(outline, [&](Point p) { return size.height - 0.5 - p.y; });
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

double area(const Outline& outline) {
  double twice = 0;
  for (size_t i = 2; i < outline.size(); ++i) {
    const Point origin = outline[0], a = outline[i - 1], b = outline[i];
    twice += (a.x - origin.x) * (b.y - origin.y) - (a.y - origin.y) * (b.x - origin.x);
  }
  return std::abs(twice) / 2;
}

}  // namespace augfuse
