#include "recipe/labels/rotated.h"

#include <algorithm>
#include <cmath>

#include "recipe/labels/rows.h"
#include "recipe/labels/tracing.h"
#include "recipe/steps/warping.h"

namespace augfuse {
namespace {

constexpr double kSlack = 1e-9;

double dot(Point a, Point b) { return a.x * b.x + a.y * b.y; }
Point from_to(Point a, Point b) { return {b.x - a.x, b.y - a.y}; }
Point turned(Point direction) { return {-direction.y, direction.x}; }  // with the clock

struct Rectangle {
  Point centre, along;  // the second is the direction of its width, and has length 1
  double width, height;

  Outline corners() const {
    Outline points;
    for (const Point side : {Point{-1, -1}, {1, -1}, {1, 1}, {-1, 1}}) {
      const double u = side.x * width / 2, v = side.y * height / 2;
      points.push_back(
          {centre.x + u * along.x - v * along.y, centre.y + u * along.y + v * along.x});
    }
    return points;
  }
};

Rectangle rectangle_around(const Outline& points, Point along) {
  const auto extent = [&](Point direction) {
    const auto [first, last] =
        std::ranges::minmax(points, {}, [&](Point point) { return dot(point, direction); });
    return std::pair(dot(first, direction), dot(last, direction));
  };
  const auto [left, right] = extent(along);
  const auto [top, bottom] = extent(turned(along));
  const double u = (left + right) / 2, v = (top + bottom) / 2;
  return {
      {u * along.x - v * along.y, u * along.y + v * along.x}, along, right - left, bottom - top};
}

// One side of it lies on an edge of the hull. Its width runs as near to `hint` as it can.
Rectangle least_rectangle(const Outline& points, Point hint) {
  const auto unit = [](Point direction) {
    const double length = distance(direction, {0, 0});
    return length > kSlack ? Point{direction.x / length, direction.y / length} : Point{1, 0};
  };
  const Outline hull = convex_hull(points);
  Rectangle least = rectangle_around(points, unit(hint));
  for (size_t i = 0; i < hull.size(); ++i) {
    const Point edge = unit(from_to(hull[i], hull[(i + 1) % hull.size()])), across = turned(edge);
    const Point along = std::ranges::max({edge, across, turned(across), turned(turned(across))}, {},
                                         [&](Point direction) { return dot(direction, hint); });
    const Rectangle other = rectangle_around(hull, along);
    // Rounding alone must not make a box change its direction.
    if (other.width * other.height < least.width * least.height * (1 - 1e-6)) least = other;
  }
  return least;
}

Outline outline_of(const Row& box, bool has_corners) {
  const auto& values = box.values;
  if (!has_corners) {
    const Point along{std::cos(radians(values[4])), -std::sin(radians(values[4]))};
    return Rectangle{{values[0] - 0.5, values[1] - 0.5}, along, values[2], values[3]}.corners();
  }
  Outline corners;
  for (int i = 0; i < 8; i += 2) corners.push_back({values[i] - 0.5, values[i + 1] - 0.5});
  return corners;
}

// The corners run the way that they were given, also after a mirror.
void write_corners(const Rectangle& rectangle, bool runs_with_clock, Row& box) {
  Outline corners = rectangle.corners();
  if (!runs_with_clock) std::ranges::reverse(corners);
  for (int i = 0; i < 4; ++i) {
    box.values[2 * i] = corners[i].x + 0.5, box.values[2 * i + 1] = corners[i].y + 0.5;
  }
}

// Of the angles that describe it, this takes the nearest to the given one, which a mirror negates.
void write_with_angle(const Rectangle& rectangle, bool was_mirrored, Row& box) {
  const double near = was_mirrored ? -box.values[4] : box.values[4];
  const double degrees = std::atan2(-rectangle.along.y, rectangle.along.x) / radians(1);
  box.values = {rectangle.centre.x + 0.5, rectangle.centre.y + 0.5, rectangle.width,
                rectangle.height, near + std::remainder(degrees - near, was_mirrored ? 180 : 360)};
}

}  // namespace

void move_rotated_box(const Recipe& recipe, const DrawnSample& sample, bool has_corners,
                      size_t number, Row& box) {
  Outline corners = outline_of(box, has_corners);
  const bool runs_with_clock = signed_area(corners) >= 0, was_mirrored = is_mirrored(sample);
  Tracing tracing{corners, "box", number};
  sample.for_each_map([&](const Map& map) {
    const Point shift = tracing.follow(map);
    for (Point& corner : corners) {
      box.visible &= is_roll(map) || forward(map, corner);
      corner = is_roll(map) ? Point{corner.x + shift.x, corner.y + shift.y}
                            : forward(map, corner).value_or(corner);
    }
  });

  // A map that bends lines makes its sides bulge past the corners.
  Outline points = corners;
  points.insert(points.end(), tracing.outline.begin(), tracing.outline.end());
  const Rectangle rectangle = least_rectangle(
      points, was_mirrored ? from_to(corners[1], corners[0]) : from_to(corners[0], corners[1]));
  has_corners ? write_corners(rectangle, runs_with_clock, box)
              : write_with_angle(rectangle, was_mirrored, box);

  tracing.clip(sample.size);
  box.visible = box.visible && area(tracing.outline) > kSlack && !tracing.is_hidden;
  if (!box.visible) return;
  const Rectangle seen = rectangle_around(tracing.outline, rectangle.along);
  box.visible = is_large_enough(recipe, {{0, 0}, {seen.width, seen.height}}, tracing.share);
}

}  // namespace augfuse
