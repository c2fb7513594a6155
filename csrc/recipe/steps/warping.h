// What the steps that warp have in common.
#pragma once

#include <algorithm>
#include <numbers>

#include "core/error.h"
#include "recipe/step.h"

namespace augfuse {

inline double radians(double degrees) { return degrees * (std::numbers::pi / 180); }

inline Interpolation read_warp_interpolation(const Field& field) {
  return Interpolation(field.choice({"nearest", "bilinear", "bicubic"}));
}

// One, or several of which each use draws one.
template <class T>
struct Choices {
  std::vector<T> options;

  template <class Read>
  Choices(const Field& field, Read read) {
    if (field.count() == 0) field.refuse("one or more");
    for (int i = 0; i < field.count(); ++i) options.push_back(read(field.item(i)));
  }
  T pick(RandomStream& random) const {
    return options[options.size() > 1 ? random.integer(0, int(options.size()) - 1) : 0];
  }
};

// The fields that every warp has. Kornia's names are the usual ones.
struct WarpFields {
  Interpolation interpolation;
  Border border;
  Fill fill;

  explicit WarpFields(Fields& fields, const char* resample = "resample",
                      const char* fill_name = "fill_value") {
    constexpr Border kBorders[] = {Border::kConstant, Border::kReplicate, Border::kReflect,
                                   Border::kMirror, Border::kConstant};
    const Field padding = fields["padding_mode"], fill_value = fields[fill_name];
    interpolation = read_warp_interpolation(fields[resample]);
    border = kBorders[padding.choice({"zeros", "border", "reflection", "mirror", "fill"})];
    if (!fill_value.is_given()) return;
    if (border != Border::kConstant)
      padding.refuse("\"fill\" when " + std::string(fill_name) + " is given");
    fill = Fill(fill_value);
  }
  static WarpFields of_torchvision(Fields& fields) {
    return WarpFields(fields, "interpolation", "fill");
  }

  void add(Draw& draw, Map map) const {
    require_storable(map.to);
    map.from = draw.size();
    map.interpolation = interpolation;
    map.border = border;
    map.set_fill(draw.values_of(fill));
    draw.add(std::move(map));
  }
  // Its size varies by draw if it `resizes`.
  Step step(std::function<void(Draw&)> draw, bool resizes = false) const {
    Step step{Does::kMovePixels, std::move(draw)};
    if (resizes) step.size_for = [](Size) { return std::nullopt; };
    return std::move(step).with(fill.rule);
  }

 private:
  static void require_storable(Size size) {
    require(size.can_be_stored(), "the warp makes it ", size, ", past the limit of ", kMaxSide,
            " pixels a side");
  }
};

// Four numbers are an interval for x and then one for y.
struct IntervalByAxis {
  Interval x;
  std::optional<Interval> y = {};

  bool is_point() const { return x.is_point() && y.value_or(x).is_point(); }
};

// One number is a fixed value.
inline IntervalByAxis read_by_axis(const Field& field, Limits limits) {
  if (field.count() != 4) return {field.interval(limits)};
  return {field.part(0, 2).interval(limits), field.part(2, 2).interval(limits)};
}

using Quadrangle = std::array<Point, 4>;  // with the clock, from the top left

inline Quadrangle quadrangle_of(double width, double height) {
  return {{{0, 0}, {width, 0}, {width, height}, {0, height}}};
}

// The least and the most of both coordinates.
inline std::pair<Point, Point> bounds_of(const Quadrangle& corners) {
  const auto [left, right] = std::ranges::minmax(corners, {}, &Point::x);
  const auto [top, bottom] = std::ranges::minmax(corners, {}, &Point::y);
  return {{left.x, top.y}, {right.x, bottom.y}};
}

}  // namespace augfuse
