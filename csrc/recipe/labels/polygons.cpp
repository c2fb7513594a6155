#include "recipe/labels/polygons.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"
#include "kernels/warp/spline_fit.h"
#include "recipe/labels/patches.h"
#include "recipe/labels/tracing.h"

namespace augfuse {
namespace {

constexpr double kEndOfRing = 0, kEndOfObject = 1;
constexpr size_t kMostCrossings = 1 << 24;

bool is_padded(const Shape& shape) { return shape.size() == 3; }

void end_ring(Outline& ring, Polygon& polygon) {
  if (ring.empty()) return;
  polygon.had_area |= area(ring) > 0;
  polygon.rings.push_back(std::exchange(ring, {}));
}

// Its points, and a row after each ring.
int64_t rows_of(const Polygon& polygon) {
  int64_t rows = 0;
  for (const Outline& ring : polygon.rings) rows += std::ssize(ring) + 1;
  return std::max<int64_t>(rows, 1);
}

// Where a ring's edges cross the rows of pixel centres, as the row and the first column beyond.
void find_crossings(const Outline& ring, Rect within, std::vector<uint64_t>& crossings) {
  crossings.clear();
  for (size_t i = 0; i < ring.size(); ++i) {
    const auto [a, b] = std::ranges::minmax({ring[i], ring[(i + 1) % ring.size()]}, {}, &Point::y);
    const int top = int(clamp_or_low(std::ceil(a.y), within.top, within.bottom));
    const int bottom = int(clamp_or_low(std::ceil(b.y), within.top, within.bottom));
    const double slope = (b.x - a.x) / (b.y - a.y);
    for (int y = top; y < bottom; ++y) {
      const double x = clamp_or_low(a.x + (y - a.y) * slope, within.left, within.right);
      const int column = int(x) + (int(x) < x);
      crossings.push_back(uint64_t(y - within.top) << 32 | uint32_t(column - within.left));
    }
    require(crossings.size() <= kMostCrossings, "a polygon's outline is over ", kMostCrossings,
            " pixels long");
  }
  std::ranges::sort(crossings);
}

// Runs in successive rows that each overlap the last.
struct Stack {
  Outline left_side, right_side;
  int left, right;  // of the last run

  void add(int y, int first, int end) {
    left = first, right = end;
    for (auto [side, x] : {std::pair{&left_side, first - 0.5}, {&right_side, end - 0.5}}) {
      side->empty() || side->back().x != x ? side->push_back({x, y - 0.5}) : side->pop_back();
      side->push_back({x, y + 0.5});
    }
  }
  Outline ring() && {
    right_side.insert(right_side.end(), left_side.rbegin(), left_side.rend());
    return std::move(right_side);
  }
};

}  // namespace

Label read_polygons(Role role, const Rows& given, Size image) {
  const Shape& shape = given.values.shape;
  const std::vector<double> values = read_numbers(given.values, "they");
  const bool is_packed =
      shape.size() == 2 &&
      (values.empty() || (std::isnan(values.end()[-2]) && values.back() == kEndOfObject));
  if (!(is_packed || is_padded(shape)) || shape.back() != 2) {
    fail("they must have a ring of shape (points, 2) for each object, but have shape ",
         to_string(shape));
  }

  std::vector<Polygon> polygons(is_packed ? 1 : shape[0] + 1);
  Outline ring;
  for (size_t row = 0, object = 0; row < values.size() / 2; ++row) {
    const double x = values[2 * row], y = values[2 * row + 1];
    const bool is_marker = is_packed && (y == 0 || y == kEndOfObject);
    if (!std::isnan(x) || !(std::isnan(y) || is_marker)) ring.push_back({x - 0.5, y - 0.5});
    const bool is_last = is_packed ? std::isnan(x) && y == kEndOfObject : (row + 1) % shape[1] == 0;
    if (std::isnan(x) || is_last) end_ring(ring, polygons[object]);
    if (is_last && ++object == polygons.size()) polygons.emplace_back();
  }
  polygons.pop_back();

  const std::vector<double> flags = read_flags(role, given.visible, {std::ssize(polygons)});
  for (size_t object = 0; object < polygons.size(); ++object) {
    polygons[object].visible = flags[object];
  }
  return {role, coordinate_type(given.values.type), shape, image, std::move(polygons)};
}

void require_sound_polygons(const Label& label) {
  std::vector<double> extremes;
  for (const Polygon& polygon : label.all<Polygon>()) {
    for (const Outline& ring : polygon.rings) {
      finite_points({&ring[0].x, 2 * ring.size()}, "coordinates");
    }
    if (!polygon.visible || !polygon.had_area) continue;
    const auto [low, high] = corners_of(polygon);
    extremes.insert(extremes.end(), {low.x, low.y, high.x, high.y});
  }
  if (!extremes.empty()) require_pixels(extremes, label.frame);
}

void move_polygons(const Recipe& recipe, const DrawnSample& sample, Label& label) {
  for (size_t number = 0; Polygon& polygon : label.all<Polygon>()) {
    double given = 0, left = 0;
    for (Outline& ring : polygon.rings) {
      const double own_area = area(ring);
      Tracing tracing{std::move(ring), "polygon", number, /*is_convex=*/false};
      tracing.follow(sample);
      tracing.clip(sample.size);
      given += own_area, left += own_area * tracing.share;
      ring = std::move(tracing.outline);
      // Clipping leaves a line along the border of a ring that only curls around a corner.
      if (own_area > 0 && tracing.share < 1e-9) ring.clear();
    }
    std::erase_if(polygon.rings, [](const Outline& ring) { return ring.empty(); });
    polygon.share = given > 0 ? left / given : 0;
    polygon.visible = polygon.visible && polygon.share > 0 &&
                      is_large_enough(recipe, corners_of(polygon), polygon.share);
    ++number;
  }
}

Shape shape_of_polygons(const Label& label) {
  int64_t total = 0, most = 1;
  for (const Polygon& polygon : label.all<Polygon>()) {
    total += rows_of(polygon), most = std::max(most, rows_of(polygon));
  }
  if (!is_padded(label.shape)) return {total, 2};
  return {label.count(), std::max(most - 1, label.shape[1]), 2};
}

void write_polygons(const Label& label, const Rows& moved) {
  const Shape& shape = moved.values.shape;
  std::vector<double> values;
  bool* flag = static_cast<bool*>(moved.visible->data);
  for (const Polygon& polygon : label.all<Polygon>()) {
    const size_t start = values.size();
    for (const Outline& ring : polygon.rings) {
      if (values.size() > start)
        values.insert(values.end(), {NAN, is_padded(shape) ? NAN : kEndOfRing});
      for (Point point : ring) values.insert(values.end(), {point.x + 0.5, point.y + 0.5});
    }
    if (is_padded(shape)) {
      values.resize(start + 2 * shape[1], NAN);
    } else {
      values.insert(values.end(), {NAN, kEndOfObject});
    }
    *flag++ = polygon.visible;
  }
  write_coordinates(values, moved.values);
}

Corners corners_of(const Polygon& polygon) {
  Outline extremes;
  for (const Outline& ring : polygon.rings) {
    const auto [low, high] = bounds(ring);
    extremes.insert(extremes.end(), {low, high});
  }
  const auto [low, high] = bounds(extremes);
  return {{low.x + 0.5, low.y + 0.5}, {high.x + 0.5, high.y + 0.5}};
}

Patch drawn(const Polygon& polygon, Size frame) {
  const auto [low, high] = corners_of(polygon);
  const auto first_beyond = [](double edge) {
    return int(clamp_or_low(std::ceil(edge - 0.5), 0, kMaxUnstoredSide));
  };
  const Rect rect =
      Rect{first_beyond(low.x), first_beyond(low.y), first_beyond(high.x), first_beyond(high.y)}
          .within(frame);
  Patch patch = new_patch(rect, DType::kUInt8);
  patch.had_area = polygon.had_area;
  if (patch.is_empty()) return patch;

  const auto [height, width] = patch.pixels.size;
  std::fill_n(patch.pixels.at<uint8_t>(0), int64_t{height} * width, 0);
  Rect covered{width, height, 0, 0};
  std::vector<uint64_t> crossings;
  for (const Outline& ring : polygon.rings) {
    find_crossings(ring, rect, crossings);
    for (size_t i = 1; i < crossings.size(); i += 2) {
      const int y = int(crossings[i] >> 32), first = int(crossings[i - 1]), end = int(crossings[i]);
      if (first == end) continue;
      std::fill_n(patch.pixels.at<uint8_t>(y, first), end - first, 1);
      covered = {std::min(covered.left, first), std::min(covered.top, y),
                 std::max(covered.right, end), std::max(covered.bottom, y + 1)};
    }
  }
  return cropped(std::move(patch), covered);
}

std::vector<Outline> rings_around(const Patch& patch) {
  std::vector<Outline> rings;
  std::vector<Stack> above, here;
  const auto [height, width] = patch.pixels.size;
  for (int y = 0; y <= height; ++y, above = std::exchange(here, {})) {
    auto next = above.begin();
    const uint8_t* row = patch.pixels.at<uint8_t>(y < height ? y : 0);
    for (int first = 0, end = 0; y < height; first = end) {
      first = int(std::find_if(row + first, row + width, std::identity{}) - row);
      if (first == width) break;
      end = int(std::find(row + first, row + width, 0) - row);
      for (; next != above.end() && next->right <= patch.left + first; ++next) {
        rings.push_back(std::move(*next).ring());
      }
      const bool goes_on = next != above.end() && next->left < patch.left + end;
      here.push_back(goes_on ? std::move(*next++) : Stack{});
      here.back().add(patch.top + y, patch.left + first, patch.left + end);
    }
    for (; next != above.end(); ++next) rings.push_back(std::move(*next).ring());
  }
  return rings;
}

}  // namespace augfuse
