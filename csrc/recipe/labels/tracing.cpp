#include "recipe/labels/tracing.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace augfuse {
namespace {

constexpr double kFarthest = 1e9;
constexpr size_t kMostTracedPoints = 1 << 21;

bool is_near(Point point) {
  return std::abs(point.x) <= kFarthest && std::abs(point.y) <= kFarthest;
}

// How far a roll of `shift` moves something that spans [low, high] along an axis.
double rolled(double low, double high, double shift, int extent, const Tracing& tracing) {
  constexpr double kSlack = 1e-6;
  const double seam = extent - 0.5 - shift;
  if (high <= seam + kSlack) return shift;
  if (low >= seam - kSlack) return shift - extent;
  require(high - low >= extent - kSlack, "RandomRoll cuts ", tracing.kind, " ", tracing.row,
          " in two, and no one ", tracing.kind,
          " describes the pieces; use masks or keypoints with a roll");
  return 0;
}

// How finely a map that bends lines must be traced.
std::optional<double> spacing_for(const Map& map) {
  if (map.kind == Map::Kind::kLattice) return map.affine.xx / 2;
  if (map.kind == Map::Kind::kGrid)
    return std::max(0.5 / std::max(map.to_knots.xx, map.to_knots.yy), 1.0);
  if (map.kind != Map::Kind::kSpline && map.kind != Map::Kind::kRadial) return std::nullopt;
  const double pieces = std::max(8.0, 2 * std::sqrt(map.knots.size()));
  return std::max(std::min(map.from.width, map.from.height) / pieces, 1.0);
}

// Cuts an outline down to the bounds of what the holes leave of its own bounds.
void lose_to_holes(const Map& holes, Tracing& tracing) {
  const auto [low, high] = bounds(tracing.outline);
  std::vector<double> columns{low.x, high.x}, rows{low.y, high.y};
  for (const Knot<double>& hole : holes.knots) {
    if (hole.x >= high.x || hole.weight_x <= low.x || hole.y >= high.y || hole.weight_y <= low.y)
      continue;
    columns.insert(columns.end(), {std::max(hole.x, low.x), std::min(hole.weight_x, high.x)});
    rows.insert(rows.end(), {std::max(hole.y, low.y), std::min(hole.weight_y, high.y)});
  }
  if (rows.size() == 2) return;
  std::ranges::sort(columns), std::ranges::sort(rows);
  Outline corners;
  double shown = 0;
  for (size_t j = 1; j < rows.size(); ++j) {
    for (size_t i = 1; i < columns.size(); ++i) {
      const Point a{columns[i - 1], rows[j - 1]}, b{columns[i], rows[j]};
      if (a.x == b.x || a.y == b.y || holes.hides({(a.x + b.x) / 2, (a.y + b.y) / 2})) continue;
      shown += (b.x - a.x) * (b.y - a.y);
      corners.insert(corners.end(), {a, b});
    }
  }
  tracing.share *= shown > 0 ? shown / ((high.x - low.x) * (high.y - low.y)) : 0;
  tracing.is_hidden |= shown == 0;
  if (shown == 0) return;
  const auto [first, last] = bounds(corners);
  tracing.outline = within(std::move(tracing.outline), first, last);
}

bool holds_centre(const Map& crop, const Outline& outline) {
  const auto [low, high] = bounds(clipped(outline, crop.from));
  const Point centre = *crop.image_of({(low.x + high.x) / 2, (low.y + high.y) / 2});
  return centre.x > -0.5 && centre.x < crop.to.width - 0.5 && centre.y > -0.5 &&
         centre.y < crop.to.height - 0.5;
}

}  // namespace

std::optional<Point> forward(const Map& map, Point point) {
  const std::optional<Point> moved = map.image_of(point);
  return moved && is_near(*moved) ? moved : std::nullopt;
}

bool is_mirrored(const DrawnSample& sample) {
  bool mirrored = false;
  sample.for_each_map([&](const Map& map) { mirrored ^= map.mirrors(); });
  return mirrored;
}

Outline outline_of_box(Point low, Point high) {
  return {{low.x - 0.5, low.y - 0.5},
          {high.x - 0.5, low.y - 0.5},
          {high.x - 0.5, high.y - 0.5},
          {low.x - 0.5, high.y - 0.5}};
}

void Tracing::clip(Size frame) {
  const double before = area(outline);
  outline = clipped(std::move(outline), frame);
  share = before > 0 ? share * (area(outline) / before) : 0;
}

Point Tracing::follow(const Map& map) {
  if (map.keeps_by_centre) is_hidden |= !holds_centre(map, outline);
  // A map with a border could bring back what an earlier step has pushed out of the frame.
  if (map.kind != Map::Kind::kWindow && map.kind != Map::Kind::kResize) clip(map.from);
  if (map.kind == Map::Kind::kProjective) {
    const Affine<double> nearness = map.short_of_horizon();
    outline = cut(outline, [&](Point point) { return nearness(point).x; });
  }
  if (outline.empty()) return {};
  if (map.kind == Map::Kind::kHoles) {
    if (map.hides_labels && is_convex) lose_to_holes(map, *this);
    return {};
  }
  if (is_roll(map)) {
    const auto [low, high] = bounds(outline);
    const Point shift{rolled(low.x, high.x, -map.affine.x0, map.to.width, *this),
                      rolled(low.y, high.y, -map.affine.y0, map.to.height, *this)};
    for (Point& point : outline) point = {point.x + shift.x, point.y + shift.y};
    return shift;
  }
  if (map.kind == Map::Kind::kWindow || map.kind == Map::Kind::kShift ||
      map.kind == Map::Kind::kAffine) {
    std::ranges::transform(outline, outline.begin(), map.affine.inverse());
    std::erase_if(outline, std::not_fn(is_near));
    return {};
  }
  const std::optional<double> spacing = spacing_for(map);
  if (spacing && is_convex) outline = untangled(std::move(outline), map.from, *spacing);
  require(!spacing || pieces_of(outline, *spacing) <= kMostTracedPoints, kind, " ", row,
          " is too long or too tangled to bend");
  outline = mapped(outline, [&](Point point) { return forward(map, point); }, spacing);
  return {};
}

void Tracing::follow(const DrawnSample& sample) {
  sample.for_each_map([&](const Map& map) { follow(map); });
}

}  // namespace augfuse
