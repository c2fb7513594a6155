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

// Each side is rounded down, as torchvision does, but keeps a pixel.
Size scaled_by(Size input, double factor) {
  const auto side = [&](int extent) {
    require(extent * factor <= kMaxUnstoredSide, "a side of ", input, " times ", factor,
            " is past the limit of ", kMaxUnstoredSide, " pixels");
    return std::max(int(extent * factor + 1e-9), 1);  // a whole number may come out just short
  };
  return {side(input.height), side(input.width)};
}

// One choice leaves nothing to chance.
Step step_of_factors(std::function<double(Size, RandomStream&)> factor_for, bool is_fixed,
                     Interpolation kind) {
  const auto draw_size = [=](Draw& draw) {
    const double factor = draw.note("factor", factor_for(draw.size(), draw.random));
    draw.add(Change::kKeepIntegers);
    draw.resize(scaled_by(draw.size(), factor), kind);
  };
  const auto size_for = [=](Size input) -> std::optional<Size> {
    if (!is_fixed) return std::nullopt;
    RandomStream unused(0, 0);
    return scaled_by(input, factor_for(input, unused));
  };
  return {Does::kMovePixels, draw_size, {}, size_for};
}

AF_STEP(ScaleJitter) {
  const Size sides = fields["target_size"].size();  // its width comes first, as in torchvision
  const Interval scales = fields["scale_range"].interval({kTiny, 1e3});
  const bool turns = fields["either_way"].flag();
  const auto factor_for = [=](Size input, RandomStream& random) {
    const bool lies_across = (input.width > input.height) != (sides.height > sides.width);
    if (turns && lies_across) std::swap(input.width, input.height);
    return std::min(double(sides.width) / input.height, double(sides.height) / input.width) *
           random.uniform(scales.least, scales.most);
  };
  return step_of_factors(factor_for, scales.is_point(), read_interpolation(fields));
}

AF_STEP(RandomShortestSize) {
  const Field given = fields["min_size"], limit = fields["max_size"];
  if (given.count() == 0) given.refuse("one side or more");
  std::vector<double> sides;
  for (int i = 0; i < given.count(); ++i) sides.push_back(given.item(i).integer(1, kMaxSide));
  const double longest = limit.is_given() ? limit.integer(1, kMaxSide) : kHuge;
  const auto factor_for = [=](Size input, RandomStream& random) {
    const auto [least, most] = std::minmax({input.height, input.width});
    return std::min(sides[random.integer(0, int(sides.size()) - 1)] / least, longest / most);
  };
  return step_of_factors(factor_for, sides.size() == 1, read_interpolation(fields));
}

AF_STEP(Letterbox) {
  enum Position { kCentre, kTopLeft, kRandom };
  const Field place = fields["position"];
  const int position = place.is_given() ? place.choice({"center", "top_left", "random"}) : kCentre;
  const Size size = fields["size"].size();
  const Padding padding{Fill(fields["fill"])};
  const Interpolation kind = read_interpolation(fields);
  const auto draw_box = [=](Draw& draw) {
    const auto [height, width] = draw.size();
    const double scale = std::min(double(size.height) / height, double(size.width) / width);
    const Size inner{std::clamp(nearest_pixels(scale * height), 1, size.height),
                     std::clamp(nearest_pixels(scale * width), 1, size.width)};
    draw.resize(inner, kind);
    const auto margin = [&](const char* name, int room) {
      if (position == kRandom) return int(draw.note(name, draw.random.integer(0, room)));
      return position == kCentre ? room / 2 : 0;
    };
    const int left = margin("left", size.width - inner.width);
    padding.crop(draw, -left, -margin("top", size.height - inner.height), size);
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
  draw.note_window(crop);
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
