// Warps that keep lines straight.
#include <cmath>

#include "recipe/steps/warping.h"

namespace augfuse {
namespace {

// A point on pixel edges, if it is given.
std::optional<Point> read_centre(const Field& field) {
  if (!field.is_given()) return std::nullopt;
  const auto [x, y] = field.pair({-1e6, 1e6});
  return Point{x - 0.5, y - 0.5};
}

Point middle_of(Size size) { return {(size.width - 1) / 2.0, (size.height - 1) / 2.0}; }

// From far outside any image up, a side is only refused.
int side_of(double length) { return int(std::clamp(length, 1.0, 2.0 * kMaxSide)); }

IntervalByAxis read_scale(const Field& scale) {
  constexpr Limits kLimits{1e-3, 1e3};
  if (!scale.is_given()) return {{1, 1}};
  if (!scale.is_list()) scale.refuse("(least, most)");
  return read_by_axis(scale, kLimits);
}

IntervalByAxis read_shear(const Field& shear) {
  constexpr Limits kLimits{-89, 89};
  if (!shear.is_given()) return {{0, 0}};
  return shear.is_list() ? read_by_axis(shear, kLimits)
                         : IntervalByAxis{shear.interval_about(0, kLimits)};
}

AF_STEP(RandomAffine) {
  const Interval degrees = fields["degrees"].interval_about(0, {-360, 360});
  const Field translate = fields["translate"];
  const auto reach = translate.is_given() ? translate.pair({0, 1}) : std::array{0.0, 0.0};
  const IntervalByAxis scale = read_scale(fields["scale"]), shear = read_shear(fields["shear"]);
  const std::optional<Point> centre = read_centre(fields["center"]);
  const bool is_by_pixels = fields["whole_pixels"].flag();
  const WarpFields warp(fields);

  const auto draw_affine = [=](Draw& draw) {
    const Size size = draw.size();
    const double angle = radians(draw.uniform("angle", degrees));
    const auto move = [&](const char* name, double share, int extent) {
      const double pixels = extent * draw.random.uniform(-share, share);
      return draw.note(name, is_by_pixels ? std::nearbyint(pixels) : pixels);
    };
    const double dx = move("translate_x", reach[0], size.width),
                 dy = move("translate_y", reach[1], size.height);
    const double scale_x = draw.uniform("scale_x", scale.x);
    const double scale_y =
        scale.y ? draw.uniform("scale_y", *scale.y) : draw.note("scale_y", scale_x);
    const double shear_x = std::tan(radians(draw.uniform("shear_x", shear.x)));
    const double shear_y = std::tan(radians(draw.uniform("shear_y", shear.y.value_or(Interval{}))));

    const double cos = std::cos(angle), sin = std::sin(angle);
    const auto [x, y] = centre.value_or(middle_of(size));
    const Affine<double> forward = Affine<double>{cos, -sin, x + dx, sin, cos, y + dy}
                                       .after({scale_x, 0, 0, 0, scale_y, 0})
                                       .after({1, 0, 0, -shear_y, 1, 0})
                                       .after({1, -shear_x, 0, 0, 1, 0})
                                       .after({1, 0, -x, 0, 1, -y});
    warp.add(draw, Map::of_affine(size, size, forward.inverse()));
  };
  const bool is_fixed =
      degrees.is_point() && reach == std::array{0.0, 0.0} && scale.is_point() && shear.is_point();
  return warp.step(draw_affine).fixed_if(is_fixed);
}

// The largest upright rectangle that a turned image still fills.
Window inner_window(Size size, double angle) {
  const double cos = std::abs(std::cos(angle)), sin = std::abs(std::sin(angle));
  const double width = size.width, height = size.height, shorter = std::min(width, height);
  // A narrow image holds it by two corners, and any other by all four.
  Point sides{shorter / 2 / (width >= height ? sin : cos),
              shorter / 2 / (width >= height ? cos : sin)};
  if (shorter > 2 * sin * cos * std::max(width, height) && std::abs(sin - cos) > 1e-10) {
    const double divisor = cos * cos - sin * sin;
    sides = {(width * cos - height * sin) / divisor, (height * cos - width * sin) / divisor};
  }
  const auto kept = [](double extent, double side) {
    const int first = int(std::max(extent - side, 0.0) / 2);
    return std::pair(first, std::max(int(std::min(extent + side, 2 * extent) / 2) - first, 1));
  };
  const auto [left, columns] = kept(width, sides.x);
  const auto [top, rows] = kept(height, sides.y);
  return {{left}, {top}, {rows, columns}};
}

AF_STEP(RandomRotation) {
  const Interval degrees = fields["degrees"].interval_about(0, {-3600, 3600});
  const Field given_centre = fields["center"], crop = fields["crop_border"];
  const std::optional<Point> centre = read_centre(given_centre);
  const bool expands = fields["expand"].flag(), crops = crop.flag();
  if (centre && (expands || crops)) given_centre.refuse("None with expand or crop_border");
  if (expands && crops) crop.refuse("False with expand");
  const WarpFields warp = WarpFields::of_torchvision(fields);

  const auto draw_turn = [=](Draw& draw) {
    const Size from = draw.size();
    const double angle = radians(draw.uniform("angle", degrees));
    const double cos = std::cos(angle), sin = std::sin(angle);
    // It grows by whole pixels at both ends.
    const auto holding = [](int extent, double length) {
      return extent + 2 * int(std::ceil((length - extent) / 2 - 1e-4));
    };
    const Size to =
        !expands
            ? from
            : Size{holding(from.height, std::abs(sin) * from.width + std::abs(cos) * from.height),
                   holding(from.width, std::abs(cos) * from.width + std::abs(sin) * from.height)};
    const Point in = centre.value_or(middle_of(from)), out = centre.value_or(middle_of(to));
    warp.add(draw, Map::of_affine(from, to,
                                  Affine<double>{cos, -sin, in.x, sin, cos, in.y}.after(
                                      {1, 0, -out.x, 0, 1, -out.y})));
    if (crops) draw.look_through(inner_window(from, angle));
  };
  return warp.step(draw_turn, expands || crops).fixed_if(degrees.is_point() && !expands && !crops);
}

AF_STEP(Affine) {
  const IntervalByAxis scale = read_by_axis(fields["scale"], {1e-3, 1e3});
  const Field percent = fields["translate_percent"], pixels = fields["translate_px"];
  if (percent.is_given() && pixels.is_given())
    pixels.refuse("None when translate_percent is given");
  const bool is_in_pixels = pixels.is_given();
  const IntervalByAxis shift = is_in_pixels         ? read_by_axis(pixels, {-1e6, 1e6})
                               : percent.is_given() ? read_by_axis(percent, {-30, 30})
                                                    : IntervalByAxis{{0, 0}};
  const Interval degrees = fields["rotate"].interval({-3600, 3600});
  const IntervalByAxis shear = read_by_axis(fields["shear"], {-89, 89});
  const bool keeps_ratio = fields["keep_ratio"].flag(),
             is_balanced = fields["balanced_scale"].flag();
  const bool fits = fields["fit_output"].flag();
  const WarpFields warp(fields);

  const auto draw_affine = [=](Draw& draw) {
    const Size size = draw.size();
    const auto zoom = [&](const char* name, Interval range) {
      if (is_balanced) {
        const bool shrinks = range.least < 1 && (range.most <= 1 || draw.random.next() < 0.5);
        range = shrinks ? Interval{range.least, 1} : Interval{1, range.most};
      }
      return draw.uniform(name, range);
    };
    const auto move = [&](const char* name, Interval range, int extent) {
      return draw.note(
          name, is_in_pixels ? draw.random.integer(int(range.least), int(range.most))
                             : std::trunc(extent * draw.random.uniform(range.least, range.most)));
    };
    const double dx = move("translate_x", shift.x, size.width),
                 dy = move("translate_y", shift.y.value_or(shift.x), size.height);
    const double scale_x = zoom("scale_x", scale.x);
    const double scale_y =
        keeps_ratio ? draw.note("scale_y", scale_x) : zoom("scale_y", scale.y.value_or(scale.x));
    const double shear_x = std::tan(radians(draw.uniform("shear_x", shear.x)));
    const double shear_y = std::tan(radians(draw.uniform("shear_y", shear.y.value_or(shear.x))));
    const double angle = radians(draw.uniform("angle", degrees)), cos = std::cos(angle),
                 sin = std::sin(angle);
    // Past this the two shears flatten the image, and then mirror it.
    require(shear_x * shear_y < 0.999,
            "Affine: shears that add up to a right angle leave no image");

    const auto [x, y] = middle_of(size);
    Affine<double> forward =
        Affine<double>{1, -shear_x, x + dx, -shear_y, 1, y + dy}
            .after({cos * scale_x, sin * scale_y, 0, -sin * scale_x, cos * scale_y, 0})
            .after({1, 0, -x, 0, 1, -y});
    Size to = size;
    if (fits) {
      Quadrangle corners = quadrangle_of(size.width, size.height);
      std::ranges::transform(corners, corners.begin(), forward);
      const auto [low, high] = bounds_of(corners);
      forward.x0 -= std::floor(low.x), forward.y0 -= std::floor(low.y);
      to = {side_of(std::ceil(high.y) - std::floor(low.y) + 1),
            side_of(std::ceil(high.x) - std::floor(low.x) + 1)};
    }
    warp.add(draw, Map::of_affine(size, to, forward.inverse()));
  };
  const bool is_fixed = scale.is_point() && shift.is_point() && degrees.is_point() &&
                        shear.is_point() && !is_balanced && !fits;
  return warp.step(draw_affine, fits).fixed_if(is_fixed);
}

bool is_convex(const Quadrangle& corners) {
  for (int i = 0; i < 4; ++i) {
    const Point a = corners[i], b = corners[(i + 1) % 4], c = corners[(i + 2) % 4];
    if ((b.x - a.x) * (c.y - b.y) <= (b.y - a.y) * (c.x - b.x)) return false;
  }
  return true;
}

// Each corner moves inwards by up to `reach`. As in torchvision, whole numbers are pixels' edges.
Quadrangle corners_within(RandomStream& random, Size size, Size reach) {
  Quadrangle corners;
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
    const Quadrangle start = corners_within(draw.random, size, {0, 0});
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const Quadrangle end = corners_within(draw.random, size, reach);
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

// A quadrangle within the image is stretched over the whole of it. As in Albumentations, its mean
// zoom is then applied once more.
AF_STEP(Perspective) {
  constexpr double kFarthest = 0.32;
  const Interval scales = fields["scale"].interval({0});
  const bool keeps_size = fields["keep_size"].flag(), fits = fields["fit_output"].flag();
  const WarpFields warp(fields);

  const auto draw_quadrangle = [=](Draw& draw) {
    const Size size = draw.size();
    const double sigma = draw.uniform("scale", scales);
    const auto inwards = [&](double edge, int extent) {
      return std::abs(edge - extent * std::fmod(std::abs(sigma * draw.random.normal()), kFarthest));
    };
    Quadrangle inputs = quadrangle_of(size.width, size.height), outputs = inputs;
    for (Point& corner : inputs) {
      corner = {inwards(corner.x, size.width), inwards(corner.y, size.height)};
      draw.note_row("corners", {corner.x, corner.y});
    }
    const auto longer = [&](int a, int b, int c, int d) {
      return std::max(int(std::max(distance(inputs[a], inputs[b]), distance(inputs[c], inputs[d]))),
                      2);
    };
    Size to{longer(1, 2, 0, 3), longer(0, 1, 3, 2)};
    if (fits) {
      const Map forward = Map::of_projection(size, inputs, outputs);
      inputs = outputs;
      for (Point& corner : outputs) corner = forward.source_of(corner);
      const auto [low, high] = bounds_of(outputs);
      for (Point& corner : outputs)
        corner = {std::nearbyint(corner.x - low.x), std::nearbyint(corner.y - low.y)};
      if (!is_convex(outputs) || distance(low, high) > kMaxSide)
        return;  // a corner has met the horizon
      to = {side_of(std::nearbyint(high.y - low.y)), side_of(std::nearbyint(high.x - low.x))};
    }
    if (keeps_size) {
      for (Point& corner : outputs)
        corner = {corner.x * size.width / to.width, corner.y * size.height / to.height};
    }
    Map map = Map::of_projection(size, outputs, inputs);
    map.to = keeps_size ? size : to;
    warp.add(draw, std::move(map));
  };
  return warp.step(draw_quadrangle, !keeps_size);
}

}  // namespace
}  // namespace augfuse
