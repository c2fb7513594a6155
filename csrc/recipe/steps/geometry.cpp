// Steps that move pixels, and are not meant to set the size.
#include <cmath>
#include <memory>

#include "core/error.h"
#include "kernels/warp/spline_fit.h"
#include "recipe/steps/warping.h"

namespace augfuse {
namespace {

// The fields that every warp has.
struct WarpFields {
  Interpolation interpolation;
  Border border;
  Fill fill;

  explicit WarpFields(Fields& fields) {
    constexpr Border kBorders[] = {Border::kConstant, Border::kReplicate, Border::kReflect,
                                   Border::kConstant};
    const Field padding = fields["padding_mode"], fill_value = fields["fill_value"];
    interpolation = read_warp_interpolation(fields["resample"]);
    border = kBorders[padding.choice({"zeros", "border", "reflection", "fill"})];
    if (!fill_value.is_given()) return;
    if (border != Border::kConstant) padding.refuse("\"fill\" when fill_value is given");
    fill = Fill(fill_value);
  }

  void add(Draw& draw, Map map) const {
    map.from = draw.size();
    map.interpolation = interpolation;
    map.border = border;
    map.set_fill(draw.values_of(fill));
    draw.add(std::move(map));
  }
};

AF_STEP(RandomHorizontalFlip) {
  const auto flip = [](Draw& draw) {
    draw.look_through({{draw.size().width - 1, -1}, {}, draw.size()});
  };
  return Step{Does::kMovePixels, flip}.fixed_if();
}

AF_STEP(RandomVerticalFlip) {
  const auto flip = [](Draw& draw) {
    draw.look_through({{}, {draw.size().height - 1, -1}, draw.size()});
  };
  return Step{Does::kMovePixels, flip}.fixed_if();
}

// Four numbers are an interval for x and then one for y.
struct IntervalByAxis {
  Interval x;
  std::optional<Interval> y = {};

  bool is_point() const { return x.is_point() && y.value_or(x).is_point(); }
};

IntervalByAxis read_scale(const Field& scale) {
  constexpr Limits kLimits{1e-3, 1e3};
  if (!scale.is_given()) return {{1, 1}};
  if (!scale.is_list()) scale.refuse("(least, most)");
  if (scale.count() != 4) return {scale.interval(kLimits)};
  return {scale.part(0, 2).interval(kLimits), scale.part(2, 2).interval(kLimits)};
}

IntervalByAxis read_shear(const Field& shear) {
  constexpr Limits kLimits{-89, 89};
  if (!shear.is_given()) return {{0, 0}};
  if (shear.count() != 4) return {shear.interval_about(0, kLimits)};
  return {shear.part(0, 2).interval(kLimits), shear.part(2, 2).interval(kLimits)};
}

AF_STEP(RandomAffine) {
  const Interval degrees = fields["degrees"].interval_about(0, {-360, 360});
  const Field translate = fields["translate"];
  const auto reach = translate.is_given() ? translate.pair({0, 1}) : std::array{0.0, 0.0};
  const IntervalByAxis scale = read_scale(fields["scale"]), shear = read_shear(fields["shear"]);
  const WarpFields warp(fields);

  const auto draw_affine = [=](Draw& draw) {
    const Size size = draw.size();
    const double angle = radians(draw.uniform("angle", degrees));
    const double dx =
        draw.note("translate_x", size.width * draw.random.uniform(-reach[0], reach[0]));
    const double dy =
        draw.note("translate_y", size.height * draw.random.uniform(-reach[1], reach[1]));
    const double scale_x = draw.uniform("scale_x", scale.x);
    const double scale_y =
        scale.y ? draw.uniform("scale_y", *scale.y) : draw.note("scale_y", scale_x);
    const double shear_x = std::tan(radians(draw.uniform("shear_x", shear.x)));
    const double shear_y = std::tan(radians(draw.uniform("shear_y", shear.y.value_or(Interval{}))));

    const double cos = std::cos(angle), sin = std::sin(angle);
    const double x = (size.width - 1) / 2.0, y = (size.height - 1) / 2.0;
    const Affine<double> forward = Affine<double>{cos, -sin, x + dx, sin, cos, y + dy}
                                       .after({scale_x, 0, 0, 0, scale_y, 0})
                                       .after({1, 0, 0, -shear_y, 1, 0})
                                       .after({1, -shear_x, 0, 0, 1, 0})
                                       .after({1, 0, -x, 0, 1, -y});
    warp.add(draw, Map::of_affine(size, size, forward.inverse()));
  };
  const bool is_fixed =
      degrees.is_point() && reach == std::array{0.0, 0.0} && scale.is_point() && shear.is_point();
  return Step{Does::kMovePixels, draw_affine}.with(warp.fill.rule).fixed_if(is_fixed);
}

// The corners and the centre, or a lattice, in the frame where the image's edges are -1 and 1.
std::vector<Point> landmarks_of(std::optional<Size> lattice) {
  if (!lattice) return {{-1, -1}, {-1, 1}, {1, -1}, {1, 1}, {0, 0}};
  const auto [rows, cols] = *lattice;
  std::vector<Point> points;
  for (int i = 0; i < rows * cols; ++i) {
    points.push_back({2.0 * (i % cols) / (cols - 1) - 1, 2.0 * (i / cols) / (rows - 1) - 1});
  }
  return points;
}

AF_STEP(RandomThinPlateSpline) {
  const double scale = fields["scale"].number({0, 2});
  const Field grid = fields["grid"];
  const auto lattice = grid.is_given() ? std::optional(grid.size()) : std::nullopt;
  const auto [rows, cols] = lattice.value_or(Size{2, 2});
  if (std::min(rows, cols) < 2 || rows * cols > kMaxControlPoints) {
    grid.refuse("at least 2x2, with at most " + std::to_string(kMaxControlPoints) + " points");
  }
  const WarpFields warp(fields);

  // Closer landmarks move less, so that the warp does not fold.
  const Point reach{scale * 2 / std::max(cols - 1, 2), scale * 2 / std::max(rows - 1, 2)};
  const std::vector<Point> landmarks = landmarks_of(lattice);
  const auto system = std::make_shared<const SplineSystem>(landmarks, 0);
  const auto draw_spline = [=](Draw& draw) {
    const Affine<double> to_normalized = pixels_to_normalized(draw.size());
    const Affine<double> to_pixels = to_normalized.inverse();
    std::vector<Point> src;
    src.reserve(landmarks.size());
    for (Point dst : landmarks) {
      const double x = dst.x + reach.x * draw.random.uniform(-1, 1);
      const double y = dst.y + reach.y * draw.random.uniform(-1, 1);
      draw.note_row("dst", {dst.x, dst.y});
      draw.note_row("src", {x, y});
      src.push_back(to_pixels({x, y}));
    }
    if (scale != 0) warp.add(draw, system->fit(src, to_normalized, draw.size()));
  };
  return Step{Does::kMovePixels, draw_spline}.with(warp.fill.rule);
}

AF_STEP(RandomElastic) {
  // A cubic B-spline cannot fold while its nodes move under 1/2.48 of their spacing (Choi and Lee,
  // 2000).
  constexpr double kSafeShare = 0.4, kMostNodes = 1 << 20;
  const double spacing = fields["spacing"].number({2, kMaxSide});
  const double magnitude = fields["magnitude"].number(
      {0, kSafeShare * spacing, " (past 0.4 of the spacing, the image could fold)"});
  const WarpFields warp(fields);

  const auto draw_lattice = [=](Draw& draw) {
    const Size size = draw.size();
    require((size.height / spacing) * (size.width / spacing) <= kMostNodes, "RandomElastic: ", size,
            " pixels at a spacing of ", spacing, " are past the limit of ", int(kMostNodes),
            " nodes");
    Map map = Map::of_lattice(size, spacing);
    for (Knot<double>& node : map.knots) {
      node.weight_x = draw.random.uniform(-magnitude, magnitude);
      node.weight_y = draw.random.uniform(-magnitude, magnitude);
      draw.note_row("nodes", {node.weight_x, node.weight_y});
    }
    if (magnitude != 0) warp.add(draw, std::move(map));
  };
  return Step{Does::kMovePixels, draw_lattice}.with(warp.fill.rule);
}

using Corners = std::array<Point, 4>;  // with the clock, from the top left

bool is_convex(const Corners& corners) {
  for (int i = 0; i < 4; ++i) {
    const Point a = corners[i], b = corners[(i + 1) % 4], c = corners[(i + 2) % 4];
    if ((b.x - a.x) * (c.y - b.y) <= (b.y - a.y) * (c.x - b.x)) return false;
  }
  return true;
}

// Each corner moves inwards by up to `reach`. As in torchvision, whole numbers are pixels' edges.
Corners corners_within(RandomStream& random, Size size, Size reach) {
  Corners corners;
  for (int i = 0; i < 4; ++i) {
    const int x = random.integer(0, reach.width), y = random.integer(0, reach.height);
    corners[i] = {(i == 1 || i == 2 ? size.width - 1 - x : x) - 0.5,
                  (i >= 2 ? size.height - 1 - y : y) - 0.5};
  }
  return corners;
}

AF_STEP(RandomPerspective) {
  const double distortion = fields["distortion_scale"].number({0, 1});
  const Interpolation interpolation = read_warp_interpolation(fields["interpolation"]);
  const Fill fill(fields["fill"]);

  const auto draw_perspective = [=](Draw& draw) {
    constexpr int kAttempts = 10;
    const Size size = draw.size();
    const Size reach{int(distortion * (size.height / 2)), int(distortion * (size.width / 2))};
    const Corners start = corners_within(draw.random, size, {0, 0});
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const Corners end = corners_within(draw.random, size, reach);
      if (!is_convex(end)) continue;  // it would turn the image inside out
      for (Point corner : end) draw.note_row("corners", {corner.x + 0.5, corner.y + 0.5});
      if (end == start) return;
      Map map = Map::of_projection(size, end, start);
      map.interpolation = interpolation;
      map.set_fill(draw.values_of(fill));
      return draw.add(std::move(map));
    }
  };
  return Step{Does::kMovePixels, draw_perspective}.with(fill.rule);
}

// Against the clock, as `numpy.rot90` turns.
AF_STEP(RandomRotate90) {
  const auto draw_turns = [](Draw& draw) {
    const int turns = int(draw.note("turns", draw.random.integer(0, 3)));
    const Size size = draw.size();
    const int right = size.width - 1, bottom = size.height - 1;
    if (turns == 2) draw.look_through({{right, -1}, {bottom, -1}, size});
    if (turns % 2) draw.add(Map::of_quarter_turn(size, turns == 3));
  };
  const auto size_for = [](Size input) {
    return input.height == input.width ? std::optional(input) : std::nullopt;
  };
  return {Does::kMovePixels, draw_turns, {}, size_for};
}

AF_STEP(RandomRoll) {
  const std::array shares = fields["shift"].pair({0, 1});
  const auto draw_roll = [=](Draw& draw) {
    const auto shift = [&](const char* name, double share, int extent) {
      const int most = static_cast<int>(share * extent);
      // From half the side up, the two directions overlap; each distinct shift gets one chance.
      const int pixels = 2 * most >= extent ? draw.random.integer(-(extent - 1) / 2, extent / 2)
                                            : draw.random.integer(-most, most);
      return (static_cast<int>(draw.note(name, pixels)) + extent) % extent;
    };
    const Size size = draw.size();
    const int x = shift("shift_x", shares[0], size.width);
    const int y = shift("shift_y", shares[1], size.height);
    draw.add(Map::of_shift(size, size, x, y, Border::kWrap));
  };
  return {Does::kMovePixels, draw_roll};
}

}  // namespace
}  // namespace augfuse
