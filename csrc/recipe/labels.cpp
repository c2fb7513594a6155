#include "recipe/labels.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "kernels/warp/spline_fit.h"
#include "recipe/outline.h"

namespace augfuse {
namespace {

constexpr double kFarthest = 1e9;

struct Table {
  int columns;
  std::vector<double> values, visible;

  size_t rows() const { return visible.size(); }
  std::span<double> row(size_t index) {
    return std::span(values).subspan(index * columns, columns);
  }
};

bool is_inside(Point point, Size size) {
  return point.x >= -0.5 && point.x <= size.width - 0.5 && point.y >= -0.5 &&
         point.y <= size.height - 0.5;
}

bool is_roll(const Map& map) { return map.border == Border::kWrap; }

// Where a map takes a point, before any wrapping around.
std::optional<Point> forward(const Map& map, Point point) {
  const std::optional<Point> moved = map.image_of(point);
  if (moved && std::abs(moved->x) <= kFarthest && std::abs(moved->y) <= kFarthest) return moved;
  return std::nullopt;
}

// Returns whether the point stays inside every frame on its way.
bool move_point(const DrawnSample& sample, Point& point) {
  bool visible = is_inside(point, sample.input);
  sample.for_each_map([&](const Map& map) {
    const std::optional<Point> next = forward(map, point);
    point = next.value_or(point);
    if (visible && is_roll(map)) {
      if (point.x >= map.to.width - 0.5) point.x -= map.to.width;
      if (point.y >= map.to.height - 0.5) point.y -= map.to.height;
    }
    visible = visible && next && is_inside(point, map.to);
  });
  return visible;
}

void swap_if_mirrored(const DrawnSample& sample, std::span<const int> flip, Table& table) {
  if (flip.empty()) return;
  require(table.rows() % flip.size() == 0, "keypoint_flip has ", flip.size(),
          " entries, which does not divide the ", table.rows(), " keypoints");
  bool is_mirrored = false;
  sample.for_each_map([&](const Map& map) { is_mirrored ^= map.mirrors(); });
  if (!is_mirrored) return;
  Table given = table;
  for (size_t row = 0; row < table.rows(); ++row) {
    const size_t partner = row - row % flip.size() + flip[row % flip.size()];
    std::ranges::copy(given.row(partner), table.row(row).begin());
    table.visible[row] = given.visible[partner];
  }
}

void move_keypoints(const DrawnSample& sample, Table& table) {
  for (size_t row = 0; row < table.rows(); ++row) {
    const std::span<double> values = table.row(row);
    bool visible = table.visible[row] && (table.columns == 2 || values[2] > 0);
    if (std::isnan(values[0]) || std::isnan(values[1])) {
      values[0] = values[1] = NAN;
      visible = false;
    } else {
      Point point = finite_points(values.first(2), "coordinates")[0];
      visible &= move_point(sample, point);
      values[0] = point.x, values[1] = point.y;
    }
    if (table.columns == 3 && !visible) values[2] = 0;
    table.visible[row] = visible;
  }
}

// How far a roll of `shift` moves something that spans [low, high] along an axis.
double rolled(double low, double high, double shift, int extent, size_t row) {
  constexpr double kSlack = 1e-6;
  const double seam = extent - 0.5 - shift;
  if (high <= seam + kSlack) return shift;
  if (low >= seam - kSlack) return shift - extent;
  require(high - low >= extent - kSlack, "RandomRoll cuts box ", row,
          " in two, and no one box describes the pieces; use masks or keypoints with a roll");
  return 0;
}

// Keeps the part within a frame, and lowers `share` as its area falls.
void clip(Outline& outline, Size frame, double& share) {
  const double before = area(outline);
  outline = clipped(outline, frame);
  share = before > 0 ? share * (area(outline) / before) : 0;
}

void move_outline(const Map& map, Outline& outline, double& share, size_t row) {
  // A map with a border could bring back what an earlier step has pushed out of the frame.
  if (map.kind != Map::Kind::kWindow && map.kind != Map::Kind::kResize)
    clip(outline, map.from, share);
  if (map.kind == Map::Kind::kProjective) {
    const Affine<double> nearness = map.short_of_horizon();
    outline = cut(outline, [&](Point point) { return nearness(point).x; });
  }
  if (outline.empty()) return;
  if (is_roll(map)) {
    const auto [low, high] = bounds(outline);
    const double dx = rolled(low.x, high.x, -map.affine.x0, map.to.width, row);
    const double dy = rolled(low.y, high.y, -map.affine.y0, map.to.height, row);
    for (Point& point : outline) point = {point.x + dx, point.y + dy};
    return;
  }
  std::optional<double> spacing;
  if (map.kind == Map::Kind::kSpline) {
    const double pieces = std::max(8.0, 2 * std::sqrt(map.knots.size()));
    spacing = std::max(std::min(map.from.width, map.from.height) / pieces, 1.0);
  }
  if (map.kind == Map::Kind::kLattice) spacing = map.affine.xx / 2;
  if (spacing) outline = untangled(std::move(outline), map.from, *spacing);
  outline = mapped(outline, [&](Point point) { return forward(map, point); }, spacing);
}

// The top-left and bottom-right corners.
std::pair<Point, Point> corners_of(Role format, std::span<const double> box, size_t row) {
  const std::vector<Point> pairs = finite_points(box, "coordinates");
  const Point a = pairs[0], b = pairs[1];
  if (format == Role::kXyxy) {
    require(a.x <= b.x && a.y <= b.y, "box ", row, " is (", a.x, ", ", a.y, ", ", b.x, ", ", b.y,
            "), but boxes must be XYXY: left, top, right, bottom. For another format, give Compose "
            "a box_format");
    return {a, b};
  }
  require(b.x >= 0 && b.y >= 0, "box ", row, " has a negative width or height");
  if (format == Role::kXywh) return {a, {a.x + b.x, a.y + b.y}};
  return {{a.x - b.x / 2, a.y - b.y / 2}, {a.x + b.x / 2, a.y + b.y / 2}};
}

std::array<double, 4> box_of(Role format, Point a, Point b) {
  if (format == Role::kXyxy) return {a.x, a.y, b.x, b.y};
  if (format == Role::kXywh) return {a.x, a.y, b.x - a.x, b.y - a.y};
  return {(a.x + b.x) / 2, (a.y + b.y) / 2, b.x - a.x, b.y - a.y};
}

// Shares of an image run a little past its edges, from rounding and from objects that are cut off.
constexpr double kShareSlack = 0.1;

void refuse_as_normalised(Size image) {
  constexpr int kSmallImage = 16;
  require(std::max(image.height, image.width) <= kSmallImage,
          "they all lie within about 0 to 1 on an image of ", image,
          ", so they look normalised; multiply them by its width and height");
}

void require_boxes_in_pixels(const Table& table, Size image) {
  const auto is_share = [](double value) { return std::abs(value - 0.5) <= 0.5 + kShareSlack; };
  bool has_area = false;
  for (size_t row = 0; row < table.rows(); ++row) {
    const double* box = &table.values[4 * row];
    if (!table.visible[row]) continue;
    if (!std::all_of(box, box + 4, is_share)) return;
    has_area |= box[2] > 0 && box[3] > 0;
  }
  if (has_area) refuse_as_normalised(image);
}

// Shares may also run from -1. Whole numbers, as placeholders are, and the image's corner at -0.5
// say nothing.
void require_keypoints_in_pixels(const Table& table, Size image) {
  bool has_share = false;
  for (size_t row = 0; row < table.rows(); ++row) {
    const double* point = &table.values[table.columns * row];
    if (!table.visible[row] || (table.columns == 3 && !(point[2] > 0))) continue;
    for (double value : {point[0], point[1]}) {
      if (std::abs(value) > 1 + kShareSlack) return;
      has_share |= std::abs(value) > 0 && std::abs(value) < 1 && value != -0.5;
    }
  }
  if (has_share) refuse_as_normalised(image);
}

void move_boxes(const Recipe& recipe, const DrawnSample& sample, Role format, Table& table) {
  constexpr double kSlack = 1e-9;
  require_boxes_in_pixels(table, sample.input);
  const auto on_edges = [&](Point corner) {
    return Point{std::clamp<double>(corner.x + 0.5, 0, sample.size.width),
                 std::clamp<double>(corner.y + 0.5, 0, sample.size.height)};
  };
  for (size_t row = 0; row < table.rows(); ++row) {
    const auto [a, b] = corners_of(format, table.row(row), row);
    Outline outline{{a.x - 0.5, a.y - 0.5},
                    {b.x - 0.5, a.y - 0.5},
                    {b.x - 0.5, b.y - 0.5},
                    {a.x - 0.5, b.y - 0.5}};
    double share = 1;
    sample.for_each_map([&](const Map& map) { move_outline(map, outline, share, row); });

    // A box that has left the image stays on the edge that it left by.
    Outline seen = outline;
    clip(seen, sample.size, share);
    const auto [low, high] = bounds(seen.empty() ? outline : seen);
    std::ranges::copy(box_of(format, on_edges(low), on_edges(high)), table.row(row).begin());
    table.visible[row] = table.visible[row] && a.x < b.x && a.y < b.y && area(seen) > kSlack &&
                         share >= recipe.min_visibility - kSlack &&
                         std::min(high.x - low.x, high.y - low.y) >= recipe.min_size - kSlack;
  }
}

Table read_table(Role role, const Rows& given) {
  Shape shape = shape_of_rows(role, given.values.shape);
  Table table{static_cast<int>(shape.back()), read_numbers(given.values, "they"), {}};
  shape.pop_back();
  if (!given.visible) {
    table.visible.assign(table.values.size() / table.columns, 1);
    return table;
  }
  table.visible = read_numbers(*given.visible, "their flags");
  if (given.visible->shape != shape && !(table.visible.empty() && table.values.empty())) {
    fail(name_of(role), "_visible must have one flag for each row, in shape ", to_string(shape),
         ", but has shape ", to_string(given.visible->shape));
  }
  return table;
}

}  // namespace

Shape shape_of_rows(Role role, Shape given) {
  const int64_t columns = is_boxes(role) ? 4 : 2;
  if (!given.empty() && given.back() == 0) given.push_back(columns);
  if (given.empty() || (given.back() != columns && (is_boxes(role) || given.back() != 3))) {
    fail(name_of(role), " must have shape ", is_boxes(role) ? "(..., 4)" : "(..., 2) or (..., 3)",
         ", but have ", to_string(given));
  }
  return given;
}

void move_rows(const Recipe& recipe, const DrawnSample& sample, Role role, int64_t flip,
               const Rows& given, const Rows& moved) {
  require(flip >= 0 && flip < std::ssize(recipe.keypoint_flips), "there is no keypoint_flip ",
          flip);
  require(!recipe.output.grid, "GridSplit has no meaning for ", name_of(role),
          ", which may fall in any tile; split after the recipe");
  try {
    Table table = read_table(role, given);
    if (is_boxes(role)) {
      move_boxes(recipe, sample, role, table);
    } else {
      require_keypoints_in_pixels(table, sample.input);
      swap_if_mirrored(sample, recipe.keypoint_flips[flip], table);
      move_keypoints(sample, table);
    }
    write_coordinates(table.values, moved.values);
    std::ranges::copy(table.visible, static_cast<bool*>(moved.visible->data));
  } catch (const std::invalid_argument& error) {
    fail(name_of(role), " of sample ", sample.index, ": ", error.what());
  }
}

}  // namespace augfuse
