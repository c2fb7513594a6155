// Steps that set the size.
#include <cmath>

#include "core/error.h"
#include "recipe/step.h"

namespace augfuse {
namespace {

AF_STEP(Resize) {
  const Field field = fields["size"];
  const Size size = field.size();
  if (field.count() == 2) return {Does::kMovePixels, [=](Draw& draw) { draw.resize(size); }, size};

  const auto size_for = [shorter = size.height](Size input) {
    const auto scaled = [&](int64_t side) {
      const int64_t length = shorter * side / std::min(input.height, input.width);
      require(length <= kMaxUnstoredSide, "Resize would make a side of ", input, " ", length,
              " pixels long, past the limit of ", kMaxUnstoredSide);
      return static_cast<int>(length);
    };
    return Size{scaled(input.height), scaled(input.width)};
  };
  return {Does::kMovePixels, [=](Draw& draw) { draw.resize(size_for(draw.size())); }, {}, size_for};
}

// A side shorter than the crop is padded with zeros.
AF_STEP(CenterCrop) {
  const Size size = fields["size"].size();
  const auto draw_crop = [=](Draw& draw) {
    const auto start = [](int extent, int kept) {
      return kept <= extent ? nearest_pixels((extent - kept) / 2.0) : -((kept - extent) / 2);
    };
    const Size from = draw.size();
    const Size inside{std::min(size.height, from.height), std::min(size.width, from.width)};
    int left = start(from.width, size.width), top = start(from.height, size.height);
    if (inside == size) return draw.look_through({{left}, {top}, size});
    if (!from.can_be_stored()) {
      draw.look_through({{std::max(left, 0)}, {std::max(top, 0)}, inside});
      left = std::min(left, 0), top = std::min(top, 0);
    }
    draw.add(Map::of_shift(draw.size(), size, -left, -top, Border::kConstant));
  };
  return {Does::kMovePixels, draw_crop, size};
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
    const double aspect = std::exp(random.uniform(std::log(ratio.least), std::log(ratio.most)));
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

void crop_and_resize(Draw& draw, const Window& crop, Size size) {
  draw.note("left", crop.x.first);
  draw.note("top", crop.y.first);
  draw.note("width", crop.size.width);
  draw.note("height", crop.size.height);
  draw.look_through(crop);
  draw.resize(size);
}

AF_STEP(RandomResizedCrop) {
  const Size size = fields["size"].size();
  const Interval scale = fields["scale"].interval({kTiny, 1});
  const Interval ratio = fields["ratio"].interval({kTiny});
  const auto draw_crop = [=](Draw& draw) {
    crop_and_resize(draw, random_crop(draw.random, draw.size(), scale, ratio), size);
  };
  return {Does::kMovePixels, draw_crop, size};
}

// What RandomResizedCrop becomes in evaluation.
AF_STEP(CentralResizedCrop) {
  const Size size = fields["size"].size();
  const double ratio = double(size.width) / size.height;
  const auto draw_crop = [=](Draw& draw) {
    crop_and_resize(draw, central_crop(draw.size(), {ratio, ratio}), size);
  };
  return {Does::kMovePixels, draw_crop, size};
}

}  // namespace
}  // namespace augfuse
