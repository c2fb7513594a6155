// Steps that set the size by resizing.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "recipe/steps/padding.h"

namespace augfuse {
namespace {

Interpolation read_interpolation(Fields& fields) {
  constexpr Interpolation kKinds[] = {Interpolation::kBilinear, Interpolation::kBicubic,
                                      Interpolation::kNearest, Interpolation::kNearest,
                                      Interpolation::kNearest};
  const Field name = fields["interpolation"], antialias = fields["antialias"];
  const Interpolation kind = name.is_given()
                                 ? kKinds[name.choice({"bilinear", "bicubic", "nearest",
                                                       "nearest-exact", "nearest_exact"})]
                                 : Interpolation::kBilinear;
  if (kind != Interpolation::kNearest && antialias.is_given() && !antialias.flag()) {
    antialias.refuse("True", "; resizing is always antialiased");
  }
  return kind;
}

// The shorter side becomes `shorter`, unless the longer would pass `longest`. Either may be 0.
Size scaled_size(Size input, int shorter, int longest) {
  const auto [least, most] = std::minmax<int64_t>({input.height, input.width});
  int64_t narrow = shorter ? shorter : least, wide = shorter ? shorter * most / least : most;
  if (longest && (!shorter || wide > longest)) {
    narrow = std::max<int64_t>(longest * narrow / wide, 1), wide = longest;
  }
  require(wide <= kMaxUnstoredSide, "Resize would make a side of ", input, " ", wide,
          " pixels long, past the limit of ", kMaxUnstoredSide);
  return input.width <= input.height ? Size{int(wide), int(narrow)} : Size{int(narrow), int(wide)};
}

AF_STEP(Resize) {
  const Field field = fields["size"], limit = fields["max_size"];
  const Interpolation kind = read_interpolation(fields);
  const Size size = field.is_given() || !limit.is_given() ? field.size() : Size{};
  if (field.count() == 2) {
    if (limit.is_given()) limit.refuse("None when size has two sides");
    return {Does::kMovePixels, [=](Draw& draw) { draw.resize(size, kind); }, size};
  }
  const int longest = limit.is_given() ? int(limit.integer(size.height + 1, kMaxSide)) : 0;
  const auto size_for = [=](Size input) { return scaled_size(input, size.height, longest); };
  return {Does::kMovePixels,
          [=](Draw& draw) { draw.resize(size_for(draw.size()), kind); },
          {},
          size_for};
}

AF_STEP(RandomResize) {
  const int least = int(fields["min_size"].integer(1, kMaxSide - 1));
  const int end = int(fields["max_size"].integer(least + 1, kMaxSide));
  const Interpolation kind = read_interpolation(fields);
  const auto draw_size = [=](Draw& draw) {
    const int shorter = int(draw.note("size", draw.random.integer(least, end - 1)));
    draw.resize(scaled_size(draw.size(), shorter, 0), kind);
  };
  return {Does::kMovePixels, draw_size, {}, [](Size) { return std::nullopt; }};
}

AF_STEP(Letterbox) {
  const Size size = fields["size"].size();
  const Padding padding{Fill(fields["fill"])};
  const Interpolation kind = read_interpolation(fields);
  const auto draw_box = [=](Draw& draw) {
    const auto [height, width] = draw.size();
    const double scale = std::min(double(size.height) / height, double(size.width) / width);
    const Size inner{std::clamp(nearest_pixels(scale * height), 1, size.height),
                     std::clamp(nearest_pixels(scale * width), 1, size.width)};
    draw.resize(inner, kind);
    padding.crop(draw, -((size.width - inner.width) / 2), -((size.height - inner.height) / 2),
                 size);
  };
  return Step{Does::kMovePixels, draw_box, size}.with(padding.fill.rule);
}

// The largest central crop whose width over height lies in `ratio`.
Window central_crop(Size from, Interval ratio) {
  Size size = from;
  if (from.width < ratio.least * from.height) {
    size.height = std::clamp(nearest_pixels(from.width / ratio.least), 1, from.height);
  } else if (from.width > ratio.most * from.height) {
    size.width = std::clamp(nearest_pixels(from.height * ratio.most), 1, from.width);
  }
  return {{(from.width - size.width) / 2}, {(from.height - size.height) / 2}, size};
}

Window random_crop(RandomStream& random, Size from, Interval scale, Interval ratio) {
  constexpr int kAttempts = 10;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double area = random.uniform(scale.least, scale.most) * from.height * from.width;
    const double aspect = random.log_uniform(ratio.least, ratio.most);
    const Size size{nearest_pixels(std::sqrt(area / aspect)),
                    nearest_pixels(std::sqrt(area * aspect))};
    if (size.height < 1 || size.height > from.height || size.width < 1 || size.width > from.width) {
      continue;
    }
    const int left = random.integer(0, from.width - size.width);
    const int top = random.integer(0, from.height - size.height);
    return {{left}, {top}, size};
  }
  return central_crop(from, ratio);
}

void crop_and_resize(Draw& draw, const Window& crop, Size size, Interpolation kind) {
  draw.note("left", crop.x.first);
  draw.note("top", crop.y.first);
  draw.note("width", crop.size.width);
  draw.note("height", crop.size.height);
  draw.look_through(crop);
  draw.resize(size, kind);
}

AF_STEP(RandomResizedCrop) {
  const Size size = fields["size"].size();
  const Interval scale = fields["scale"].interval({kTiny});
  const Interval ratio = fields["ratio"].interval({kTiny});
  const Interpolation kind = read_interpolation(fields);
  const auto draw_crop = [=](Draw& draw) {
    crop_and_resize(draw, random_crop(draw.random, draw.size(), scale, ratio), size, kind);
  };
  return {Does::kMovePixels, draw_crop, size};
}

// What RandomResizedCrop becomes in evaluation.
AF_STEP(CentralResizedCrop) {
  const Size size = fields["size"].size();
  const double ratio = double(size.width) / size.height;
  const Interpolation kind = read_interpolation(fields);
  const auto draw_crop = [=](Draw& draw) {
    crop_and_resize(draw, central_crop(draw.size(), {ratio, ratio}), size, kind);
  };
  return {Does::kMovePixels, draw_crop, size};
}

}  // namespace
}  // namespace augfuse
