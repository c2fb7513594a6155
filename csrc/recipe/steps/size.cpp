// Steps that set the size by resizing.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "recipe/steps/padding.h"
#include "recipe/steps/warping.h"

namespace augfuse {
namespace {

Resizing resizing_of(const Field& name, const Field& antialias) {
  constexpr Interpolation kKinds[] = {Interpolation::kBilinear, Interpolation::kBicubic,
                                      Interpolation::kNearest, Interpolation::kNearest,
                                      Interpolation::kNearest};
  const int kind =
      name.is_given()
          ? name.choice({"bilinear", "bicubic", "nearest", "nearest-exact", "nearest_exact"})
          : 0;
  return {kKinds[kind], !antialias.is_given() || antialias.flag()};
}

Choices<Resizing> read_resizings(Fields& fields) {
  const Field antialias = fields["antialias"], corners = fields["align_corners"];
  return {fields["interpolation"], [&](const Field& name) {
            Resizing how = resizing_of(name, antialias);
            how.aligns_corners = corners.flag();
            if (how.aligns_corners && how.antialiases) corners.refuse("False unless antialias is");
            return how;
          }};
}

Resizing read_interpolation(Fields& fields) {
  const std::vector<Resizing> options = read_resizings(fields).options;
  require(options.size() == 1, fields.step, ": interpolation must be one word");
  return options[0];
}

AF_STEP(Resize) {
  const Field field = fields["size"], limit = fields["max_size"];
  const Resizing kind = read_interpolation(fields);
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
  const Resizing kind = read_interpolation(fields);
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
                     Resizing kind) {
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

AF_STEP(RandomScale) {
  const Interval scales = fields["scale"].interval({kTiny, 1e3});
  const auto factor_for = [=](Size, RandomStream& random) {
    return random.uniform(scales.least, scales.most);
  };
  return step_of_factors(factor_for, scales.is_point(), read_interpolation(fields));
}

// It fits the image into a frame, or `covers` that. A side of the frame that is 0 does not count.
Step fitting_step(Fields& fields, bool covers) {
  const Field sides = fields["max_size"], both = fields["max_size_hw"];
  if (sides.is_given() == both.is_given()) both.refuse("given if, and only if, max_size is not");
  const auto side = [](const Field& field) {
    return field.is_given() ? int(field.integer(1, kMaxSide)) : 0;
  };
  Choices<Size> frames(sides, [&](const Field& each) { return Size{side(each), side(each)}; });
  if (both.is_given()) {
    if (both.count() == 2) frames.options = {{side(both.item(0)), side(both.item(1))}};
    if (frames.options[0] == Size{}) both.refuse("(height, width), of which one may be None");
  }
  if (std::ranges::count(frames.options, Size{})) sides.refuse("one side or more");
  const Resizing kind = read_interpolation(fields);

  const auto fitted = [=](Size input, Size frame) {
    const double down = double(frame.height) / input.height,
                 across = double(frame.width) / input.width;
    const double factor =
        covers || !down || !across ? std::max(down, across) : std::min(down, across);
    require(std::max(input.height, input.width) * factor <= kMaxUnstoredSide, "a side of ", input,
            " times ", factor, " is past the limit of ", kMaxUnstoredSide, " pixels");
    return Size{std::max(nearest_pixels(input.height * factor), 1),
                std::max(nearest_pixels(input.width * factor), 1)};
  };
  const auto draw_size = [=](Draw& draw) {
    draw.resize(fitted(draw.size(), frames.pick(draw.random)), kind);
  };
  const auto size_for = [=](Size input) {
    return frames.options.size() == 1 ? std::optional(fitted(input, frames.options[0]))
                                      : std::nullopt;
  };
  return {Does::kMovePixels, draw_size, {}, size_for};
}

AF_STEP(LongestMaxSize) { return fitting_step(fields, false); }
AF_STEP(SmallestMaxSize) { return fitting_step(fields, true); }

AF_STEP(Letterbox) {
  enum Position { kCentre, kTopLeft, kRandom };
  const Field place = fields["position"];
  const int position = place.is_given() ? place.choice({"center", "top_left", "random"}) : kCentre;
  const Size size = fields["size"].size();
  const Padding padding{Fill(fields["fill"])};
  const Resizing kind = read_interpolation(fields);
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

void crop_and_resize(Draw& draw, const Window& crop, Size size, Resizing kind) {
  draw.note_window(crop);
  draw.look_through(crop);
  draw.resize(size, kind);
}

AF_STEP(RandomResizedCrop) {
  const Size size = fields["size"].size();
  const Interval scale = fields["scale"].interval({kTiny});
  const Interval ratio = fields["ratio"].interval({kTiny});
  const Choices<Resizing> kinds = read_resizings(fields);
  const auto draw_crop = [=](Draw& draw) {
    const Window crop = random_crop(draw.random, draw.size(), scale, ratio);
    crop_and_resize(draw, crop, size, kinds.pick(draw.random));
  };
  return {Does::kMovePixels, draw_crop, size};
}

AF_STEP(RandomSizedCrop) {
  const Interval heights = fields["min_max_height"].whole_interval(1, kMaxSide);
  const Size size = fields["size"].size();
  const double ratio = fields["w2h_ratio"].number({1e-4, 1e4});
  const Resizing kind = read_interpolation(fields);
  const auto draw_crop = [=](Draw& draw) {
    const Size from = draw.size();
    const int height = draw.whole("height", heights), width = std::max(int(height * ratio), 1);
    // As Albumentations does, it cuts a side that is too long down to the image's.
    const Size kept{std::min(height, from.height), std::min(width, from.width)};
    const int left = draw.random.integer(0, from.width - kept.width);
    crop_and_resize(draw, {{left}, {draw.random.integer(0, from.height - kept.height)}, kept}, size,
                    kind);
  };
  return {Does::kMovePixels, draw_crop, size};
}

// What RandomResizedCrop becomes in evaluation.
AF_STEP(CentralResizedCrop) {
  const Size size = fields["size"].size();
  const double ratio = double(size.width) / size.height;
  const Resizing kind = read_interpolation(fields);
  const auto draw_crop = [=](Draw& draw) {
    crop_and_resize(draw, central_crop(draw.size(), {ratio, ratio}), size, kind);
  };
  return {Does::kMovePixels, draw_crop, size};
}

}  // namespace
}  // namespace augfuse
