#include "recipe/labels/rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "kernels/warp/spline_fit.h"
#include "recipe/labels/rotated.h"
#include "recipe/labels/tracing.h"

namespace augfuse {
namespace {

constexpr double kSlack = 1e-9;
// Shares of an image run a little past its edges, from rounding and from objects that are cut off.
constexpr double kShareSlack = 0.1;

bool has_corner_axis(Role role, const Shape& rows) {
  return role == Role::kRotatedBoxes && rows.back() == 2;
}

int columns_of(const Label& label) {
  return has_corner_axis(label.role, label.shape) ? 8 : int(label.shape.back());
}

bool is_inside(Point point, Size size) {
  return point.x >= -0.5 && point.x <= size.width - 0.5 && point.y >= -0.5 &&
         point.y <= size.height - 0.5;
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
    visible = visible && next && is_inside(point, map.to) && !map.hides(point);
  });
  return visible;
}

void swap_sides(std::span<const int> flip, std::vector<Row>& rows) {
  const std::vector<Row> given = rows;
  for (size_t row = 0; row < rows.size(); ++row) {
    rows[row] = given[row - row % flip.size() + flip[row % flip.size()]];
  }
}

bool is_missing(const Row& keypoint) {
  return std::isnan(keypoint.values[0]) || std::isnan(keypoint.values[1]);
}

bool is_labelled(const Label& keypoints, const Row& row) {
  return row.visible && (columns_of(keypoints) == 2 || row.values[2] > 0);
}

void move_keypoints(const Recipe& recipe, const DrawnSample& sample, Label& label) {
  const std::vector<int>& flip = recipe.keypoint_flips[label.flip];
  if (!flip.empty() && is_mirrored(sample)) swap_sides(flip, label.all<Row>());
  for (Row& row : label.all<Row>()) {
    Point point = is_missing(row) ? Point{NAN, NAN} : Point{row.values[0], row.values[1]};
    const bool stays = !is_missing(row) && move_point(sample, point);
    row.values[0] = point.x, row.values[1] = point.y;
    if (!stays || !is_labelled(label, row)) hide_keypoint(label, row);
  }
}

// What is left of a box, with corners on pixel centres.
struct Remains {
  Point low, high;
  double area, share;
  bool is_hidden = false;
};

Remains traced(const DrawnSample& sample, Corners box, size_t number) {
  Tracing tracing{outline_of_box(box.low, box.high), "box", number};
  tracing.follow(sample);
  // A box that has left the image stays on the edge that it left by.
  const auto beyond = bounds(tracing.outline);
  tracing.clip(sample.size);
  const auto [low, high] = tracing.outline.empty() ? beyond : bounds(tracing.outline);
  return {low, high, area(tracing.outline), tracing.share, tracing.is_hidden};
}

// Crops, flips, pads and resizes keep a box a box, so that its corners are all that need to move.
class UprightWay {
 public:
  explicit UprightWay(const DrawnSample& sample) {
    sample.for_each_map([&](const Map& map) {
      const bool has_border = map.kind == Map::Kind::kShift || map.kind == Map::Kind::kAffine;
      is_upright_ &= has_border || map.kind == Map::Kind::kWindow || map.kind == Map::Kind::kResize;
      is_upright_ &=
          map.affine.xy == 0 && map.affine.yx == 0 && !is_roll(map) && !map.keeps_by_centre;
      if (is_upright_)
        legs_.push_back(
            {has_border ? std::optional(map.from) : std::nullopt, map.affine.inverse()});
    });
    legs_.push_back({sample.size, {1, 0, 0, 0, 1, 0}});
  }

  // Nothing if the way is not upright, or the box leaves the image on it.
  std::optional<Remains> follow(Corners box) const {
    if (!is_upright_) return std::nullopt;
    Remains left{{box.low.x - 0.5, box.low.y - 0.5}, {box.high.x - 0.5, box.high.y - 0.5}, 0, 1};
    for (const auto& [frame, forward] : legs_) {
      auto& [low, high, area, share, is_hidden] = left;
      if (frame) {
        const double before = (high.x - low.x) * (high.y - low.y);
        low = {std::max(low.x, -0.5), std::max(low.y, -0.5)};
        high = {std::min(high.x, frame->width - 0.5), std::min(high.y, frame->height - 0.5)};
        if (low.x >= high.x || low.y >= high.y) return std::nullopt;
        area = (high.x - low.x) * (high.y - low.y), share *= area / before;
      }
      const Point a = forward(low), b = forward(high);
      low = {std::min(a.x, b.x), std::min(a.y, b.y)},
      high = {std::max(a.x, b.x), std::max(a.y, b.y)};
    }
    return left;
  }

 private:
  struct Leg {
    std::optional<Size> frame;  // that clips the box first
    Affine<double> forward;
  };
  std::vector<Leg> legs_;
  bool is_upright_ = true;
};

void move_boxes(const Recipe& recipe, const DrawnSample& sample, Label& label) {
  const auto on_edges = [&](Point corner) {
    return Point{std::clamp<double>(corner.x + 0.5, 0, sample.size.width),
                 std::clamp<double>(corner.y + 0.5, 0, sample.size.height)};
  };
  const UprightWay way(sample);
  for (size_t number = 0; Row& box : label.all<Row>()) {
    const Corners given = corners_of(label.role, box);
    const std::optional<Remains> quick = way.follow(given);
    const Remains left = quick ? *quick : traced(sample, given, number);
    set_corners(label.role, {on_edges(left.low), on_edges(left.high)}, box);
    box.visible = box.visible && given.low.x < given.high.x && given.low.y < given.high.y &&
                  left.area > kSlack && !left.is_hidden &&
                  is_large_enough(recipe, {left.low, left.high}, left.share);
    ++number;
  }
}

void refuse_as_normalised(Size image) {
  constexpr int kSmallImage = 16;
  require(std::max(image.height, image.width) <= kSmallImage,
          "they all lie within about 0 to 1 on an image of ", image,
          ", so they look normalised; multiply them by its width and height");
}

void require_sound_box(Role role, int columns, const Row& box, size_t number) {
  const auto& values = box.values;
  if (role == Role::kXyxy) {
    require(values[0] <= values[2] && values[1] <= values[3], "box ", number, " is (", values[0],
            ", ", values[1], ", ", values[2], ", ", values[3],
            "), but boxes must be XYXY: left, top, right, bottom. For another format, give Compose "
            "a box_format");
  } else if (columns < 8) {
    require(values[2] >= 0 && values[3] >= 0, "box ", number, " has a negative width or height");
  }
}

void require_sound_boxes(const Label& label) {
  const int columns = columns_of(label);
  std::vector<double> shown;
  shown.reserve(label.count() * columns);
  bool has_area = false;
  for (size_t number = 0; const Row& box : label.all<Row>()) {
    require_finite(std::span(box.values).first(columns + columns % 2), "coordinates");
    require_sound_box(label.role, columns, box, number++);
    if (!box.visible) continue;
    shown.insert(shown.end(), &box.values[0], &box.values[0] + columns - columns % 2);
    has_area |= box.values[2] > 0 && box.values[3] > 0;
  }
  if (has_area) require_pixels(shown, label.frame);
}

// Shares may also run from -1. Whole numbers, as placeholders are, and the image's corner at -0.5
// say nothing.
void require_keypoints_in_pixels(const Label& label) {
  bool has_share = false;
  for (const Row& row : label.all<Row>()) {
    if (!is_labelled(label, row)) continue;
    for (double value : {row.values[0], row.values[1]}) {
      if (std::abs(value) > 1 + kShareSlack) return;
      has_share |= std::abs(value) > 0 && std::abs(value) < 1 && value != -0.5;
    }
  }
  if (has_share) refuse_as_normalised(label.frame);
}

void require_sound_keypoints(const Recipe& recipe, const Label& label) {
  require(label.flip >= 0 && label.flip < std::ssize(recipe.keypoint_flips),
          "there is no keypoint_flip ", label.flip);
  require_keypoints_in_pixels(label);
  const size_t sides = recipe.keypoint_flips[label.flip].size();
  require(sides == 0 || label.count() % sides == 0, "keypoint_flip has ", sides,
          " entries, which does not divide the ", label.count(), " keypoints");
  for (const Row& row : label.all<Row>()) {
    if (!is_missing(row)) require_finite(std::span(row.values).first(2), "coordinates");
  }
}

}  // namespace

Shape shape_of_rows(Role role, Shape given) {
  const bool is_rotated = role == Role::kRotatedBoxes;
  if (!given.empty() && given.back() == 0) given.push_back(is_rotated ? 5 : is_boxes(role) ? 4 : 2);
  const int64_t columns = given.empty() ? 0 : given.back();
  const auto require_shape = [&](bool fits, const char* wanted) {
    if (!fits) fail(name_of(role), " must have shape ", wanted, ", but have ", to_string(given));
  };
  if (is_rotated) {
    const bool has_corners = columns == 2 && given.size() > 1 && given.end()[-2] == 4;
    require_shape(columns == 5 || columns == 8 || has_corners, "(..., 5), (..., 8) or (..., 4, 2)");
  } else if (is_boxes(role)) {
    require_shape(columns == 4, "(..., 4)");
  } else {
    require_shape(columns == 2 || columns == 3, "(..., 2) or (..., 3)");
  }
  return given;
}

Shape shape_of_flags(Role role, Shape rows) {
  rows.resize(rows.size() - 1 - has_corner_axis(role, rows));
  return rows;
}

std::vector<double> read_flags(Role role, const std::optional<Tensor>& given, const Shape& shape) {
  const int64_t count = std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
  if (!given) return std::vector<double>(count, 1);
  const std::vector<double> flags = read_numbers(*given, "their flags");
  if (given->shape != shape && !(flags.empty() && count == 0)) {
    fail(name_of(role), "_visible must have one flag for each row, in shape ", to_string(shape),
         ", but has shape ", to_string(given->shape));
  }
  return flags;
}

Label read_rows(Role role, const Rows& given, Size image, int64_t flip) {
  Label label{role, coordinate_type(given.values.type), shape_of_rows(role, given.values.shape),
              image, std::vector<Row>()};
  label.flip = flip;
  const Shape shape = shape_of_flags(role, label.shape);
  for (size_t axis = 1; axis < shape.size(); ++axis) label.per_object *= shape[axis];
  const std::vector<double> values = read_numbers(given.values, "they");
  const std::vector<double> flags = read_flags(role, given.visible, shape);
  const int columns = columns_of(label);
  std::vector<Row>& rows = label.all<Row>();
  rows.resize(flags.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    std::copy_n(&values[row * columns], columns, rows[row].values.begin());
    rows[row].visible = flags[row];
  }
  return label;
}

void require_sound_rows(const Recipe& recipe, const Label& label) {
  label.role == Role::kKeypoints ? require_sound_keypoints(recipe, label)
                                 : require_sound_boxes(label);
}

void move_rows(const Recipe& recipe, const DrawnSample& sample, Label& label) {
  if (label.role == Role::kKeypoints) return move_keypoints(recipe, sample, label);
  if (is_boxes(label.role)) return move_boxes(recipe, sample, label);
  for (size_t number = 0; Row& box : label.all<Row>()) {
    move_rotated_box(recipe, sample, columns_of(label) == 8, number++, box);
  }
}

void write_rows(const Label& label, const Rows& moved) {
  std::vector<double> values;
  values.reserve(label.count() * columns_of(label));
  bool* flag = static_cast<bool*>(moved.visible->data);
  for (const Row& row : label.all<Row>()) {
    values.insert(values.end(), row.values.begin(), row.values.begin() + columns_of(label));
    *flag++ = row.visible;
  }
  write_coordinates(values, moved.values);
}

void move_rows(const Recipe& recipe, const DrawnSample& sample, Role role, int64_t flip,
               const Rows& given, const Rows& moved) {
  recipe.require_whole_image_for(role);
  require(role < Role::kVisible, name_of(role), " need a list of samples");
  try {
    Label label = read_rows(role, given, sample.input, flip);
    require_sound_rows(recipe, label);
    move_rows(recipe, sample, label);
    write_rows(label, moved);
  } catch (const std::invalid_argument& error) {
    fail(name_of(role), " of sample ", sample.index, ": ", error.what());
  }
}

void require_pixels(std::span<const double> coordinates, Size image) {
  const auto is_share = [](double value) { return std::abs(value - 0.5) <= 0.5 + kShareSlack; };
  if (std::ranges::all_of(coordinates, is_share)) refuse_as_normalised(image);
}

Corners corners_of(Role format, const Row& box) {
  const Point a{box.values[0], box.values[1]}, b{box.values[2], box.values[3]};
  if (format == Role::kXyxy) return {a, b};
  if (format == Role::kXywh) return {a, {a.x + b.x, a.y + b.y}};
  return {{a.x - b.x / 2, a.y - b.y / 2}, {a.x + b.x / 2, a.y + b.y / 2}};
}

void set_corners(Role format, Corners corners, Row& box) {
  const auto [a, b] = corners;
  box.values = {a.x, a.y, b.x, b.y};
  if (format == Role::kXywh) box.values = {a.x, a.y, b.x - a.x, b.y - a.y};
  if (format == Role::kCxcywh)
    box.values = {(a.x + b.x) / 2, (a.y + b.y) / 2, b.x - a.x, b.y - a.y};
}

bool is_large_enough(const Recipe& recipe, Corners corners, double share) {
  const auto [low, high] = corners;
  const double height = high.y - low.y + kSlack, width = high.x - low.x + kSlack;
  return share >= recipe.min_visibility - kSlack && height >= recipe.min_size[0] &&
         width >= recipe.min_size[1] && height * width >= recipe.min_area;
}

void hide_keypoint(const Label& keypoints, Row& row) {
  row.visible = false;
  if (columns_of(keypoints) == 3) row.values[2] = 0;
}

}  // namespace augfuse
