#include "ops/recipe/labels.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "ops/recipe/outline.h"

namespace augfuse {
namespace {

constexpr double kFarthest = 1e9;

bool is_inside(Point point, Size size) {
  return point.x >= -0.5 && point.x <= size.width - 0.5 && point.y >= -0.5 &&
         point.y <= size.height - 0.5;
}

const Stage* roll_of(const Link& link) {
  const auto* warping = std::get_if<Warping>(&link.effect);
  return warping && warping->warp.stage.border == Border::kWrap ? &warping->warp.stage : nullptr;
}

// Where a link takes a point, before any wrapping around.
std::optional<Point> forward(const Link& link, Point point) {
  if (const auto* window = std::get_if<Window>(&link.effect)) {
    return Point{(point.x - window->x.first) * window->x.step,
                 (point.y - window->y.first) * window->y.step};
  }
  if (std::holds_alternative<Resize>(link.effect)) {
    return Point{(point.x + 0.5) * link.to.width / link.from.width - 0.5,
                 (point.y + 0.5) * link.to.height / link.from.height - 0.5};
  }
  const auto* warping = std::get_if<Warping>(&link.effect);
  const std::optional<Point> moved = warping ? warping->warp.image_of(point) : point;
  if (moved && std::abs(moved->x) <= kFarthest && std::abs(moved->y) <= kFarthest) return moved;
  return std::nullopt;
}

bool is_mirrored(const Chain& chain) {
  return std::ranges::count_if(chain.links,
                               [](const Link& link) {
                                 const auto* window = std::get_if<Window>(&link.effect);
                                 return window && window->x.step != window->y.step;
                               }) %
         2;
}

MovedRows move_keypoints(const Chain& chain, std::vector<Point> points, std::span<const int> flip) {
  require(flip.empty() || points.size() % flip.size() == 0, "keypoint_flip has ", flip.size(),
          " entries, which does not divide the ", points.size(), " keypoints");
  const bool swaps = !flip.empty() && is_mirrored(chain);
  MovedRows moved;
  for (size_t row = 0; row < points.size(); ++row) {
    Point point = points[swaps ? row - row % flip.size() + flip[row % flip.size()] : row];
    bool visible = is_inside(point, chain.input);
    for (const Link& link : chain.links) {
      const std::optional<Point> next = forward(link, point);
      point = next.value_or(point);
      if (visible && roll_of(link)) {
        if (point.x >= link.to.width - 0.5) point.x -= link.to.width;
        if (point.y >= link.to.height - 0.5) point.y -= link.to.height;
      }
      visible = visible && next && is_inside(point, link.to);
    }
    moved.values.insert(moved.values.end(), {point.x, point.y});
    moved.visible.push_back(visible);
  }
  return moved;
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

void move_outline(const Link& link, Outline& outline, size_t row) {
  // A warp could bring back what an earlier step has pushed out of the frame.
  const auto* warping = std::get_if<Warping>(&link.effect);
  if (warping) outline = clipped(outline, link.from);
  if (outline.empty()) return;
  if (const Stage* roll = roll_of(link)) {
    const auto [low, high] = bounds(outline);
    const double dx = rolled(low.x, high.x, -roll->affine.x0, link.to.width, row);
    const double dy = rolled(low.y, high.y, -roll->affine.y0, link.to.height, row);
    for (Point& point : outline) point = {point.x + dx, point.y + dy};
    return;
  }
  const bool bends = warping && !warping->warp.knots.empty();
  const double spacing = std::min(link.from.width, link.from.height) /
                         std::max(8.0, bends ? 2 * std::sqrt(warping->warp.knots.size()) : 0);
  outline = mapped(
      outline, [&](Point point) { return forward(link, point); },
      bends ? std::optional(std::max(spacing, 1.0)) : std::nullopt);
}

MovedRows move_boxes(const Chain& chain, const std::vector<Point>& corners) {
  MovedRows moved;
  for (size_t row = 0; row < corners.size() / 2; ++row) {
    const Point a = corners[2 * row], b = corners[2 * row + 1];
    require(a.x <= b.x && a.y <= b.y, "box ", row, " is (", a.x, ", ", a.y, ", ", b.x, ", ", b.y,
            "), but boxes must be XYXY: left, top, right, bottom");
    Outline outline{{a.x - 0.5, a.y - 0.5},
                    {b.x - 0.5, a.y - 0.5},
                    {b.x - 0.5, b.y - 0.5},
                    {a.x - 0.5, b.y - 0.5}};
    for (const Link& link : chain.links) move_outline(link, outline, row);

    const auto [low, high] = bounds(outline);
    for (Point corner : {low, high}) {
      moved.values.push_back(std::clamp<double>(corner.x + 0.5, 0, chain.size.width));
      moved.values.push_back(std::clamp<double>(corner.y + 0.5, 0, chain.size.height));
    }
    moved.visible.push_back(a.x < b.x && a.y < b.y && area(clipped(outline, chain.size)) > 1e-9);
  }
  return moved;
}

}  // namespace

std::string_view rows_name(int columns) {
  require(columns == 2 || columns == 4, "labels have 2 or 4 columns");
  return columns == 2 ? "keypoints" : "boxes";
}

MovedRows move_rows(const Recipe& recipe, const Identities& identities, const Batch& images,
                    int64_t sample, std::span<const double> rows, int columns) {
  require(!recipe.grid, "GridSplit has no meaning for ", rows_name(columns),
          ", which may fall in any tile; split after the recipe");
  identities.require_samples(images.size());
  const Chain chain = recipe.draw(identities, sample, images[sample].first.size, {images.type});
  try {
    const std::vector<Point> points = finite_points(rows, "coordinates");
    return columns == 2 ? move_keypoints(chain, points, recipe.keypoint_flip)
                        : move_boxes(chain, points);
  } catch (const std::invalid_argument& error) {
    fail(rows_name(columns), " of sample ", sample, ": ", error.what());
  }
}

void MovedRows::write(const Tensor& rows, const Tensor& flags, int64_t first) const {
  const int64_t start = first * rows.shape.back();
  if (rows.type == DType::kFloat64) {
    std::ranges::copy(values, static_cast<double*>(rows.data) + start);
  } else {
    std::ranges::copy(values, static_cast<float*>(rows.data) + start);
  }
  std::ranges::copy(visible, static_cast<bool*>(flags.data) + first);
}

}  // namespace augfuse
