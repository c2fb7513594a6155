// The crop and the zoom of SSD (Liu et al., 2016), as torchvision draws them.
#include <algorithm>

#include "core/error.h"
#include "recipe/company.h"
#include "recipe/steps/padding.h"

namespace augfuse {
namespace {

using Box = std::pair<Point, Point>;

// Whether the crop holds the centre of a box that it overlaps by at least `least`.
bool suits(const Rect& crop, const std::vector<Box>& boxes, double least) {
  const double crop_area = double(crop.right - crop.left) * (crop.bottom - crop.top);
  return std::ranges::any_of(boxes, [&](const Box& box) {
    const auto [low, high] = box;
    const double x = (low.x + high.x) / 2, y = (low.y + high.y) / 2;
    if (x <= crop.left || x >= crop.right || y <= crop.top || y >= crop.bottom) return false;
    const double shared =
        (std::min<double>(high.x, crop.right) - std::max<double>(low.x, crop.left)) *
        (std::min<double>(high.y, crop.bottom) - std::max<double>(low.y, crop.top));
    return shared >= least * ((high.x - low.x) * (high.y - low.y) + crop_area - shared);
  });
}

struct IouCrop {
  Interval scale, aspect;
  std::vector<double> overlaps;
  int trials;

  std::optional<Rect> attempt(RandomStream& random, Size from) const {
    const int width = int(from.width * random.uniform(scale.least, scale.most));
    const int height = int(from.height * random.uniform(scale.least, scale.most));
    if (width == 0 || height == 0 || width < aspect.least * height ||
        width > aspect.most * height) {
      return std::nullopt;
    }
    const int left = int((from.width - width) * random.next());
    const int top = int((from.height - height) * random.next());
    return Rect{left, top, left + width, top + height};
  }

  // Where no crop can suit, torchvision's loop ends only by the option of leaving the image be.
  std::optional<Rect> draw(RandomStream& random, Size from, const std::vector<Box>& boxes) const {
    constexpr int kMostRounds = 100;
    for (int round = 0; round < kMostRounds && !boxes.empty(); ++round) {
      const double least = overlaps[random.integer(0, int(overlaps.size()) - 1)];
      if (least >= 1) break;
      for (int trial = 0; trial < trials; ++trial) {
        const std::optional<Rect> crop = attempt(random, from);
        if (crop && suits(*crop, boxes, least)) return crop;
      }
    }
    return std::nullopt;
  }
};

std::optional<Size> any_size(Size) { return std::nullopt; }

AF_STEP(RandomIoUCrop) {
  const double least_scale = fields["min_scale"].number({0, 1});
  const double least_aspect = fields["min_aspect_ratio"].number({0});
  const Field options = fields["sampler_options"];
  const IouCrop crops{
      {least_scale, fields["max_scale"].number({least_scale, 1})},
      {least_aspect, fields["max_aspect_ratio"].number({least_aspect})},
      options.is_given() ? options.numbers({0}) : std::vector{0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0},
      int(fields["trials"].integer(1, 1000))};

  const auto draw_crop = [=](Draw& draw) {
    const std::vector<Box> boxes =
        draw.company ? draw.company->boxes_in(draw.so_far()) : std::vector<Box>();
    const std::optional<Rect> crop = crops.draw(draw.random, draw.size(), boxes);
    const Window window = crop ? window_on(*crop) : whole(draw.size());
    draw.note_window(window);
    Map map = Map::of_window(draw.size(), window);
    map.keeps_by_centre = crop.has_value();
    draw.add(std::move(map));
  };
  return {.does = Does::kMovePixels, .draw = draw_crop, .size_for = any_size, .reads_boxes = true};
}

AF_STEP(RandomZoomOut) {
  const Padding padding{Fill(fields["fill"])};
  const Interval sides = fields["side_range"].interval({1, kMaxSide});
  const auto draw_zoom = [=](Draw& draw) {
    const auto [height, width] = draw.size();
    const double factor = draw.uniform("factor", sides);
    require(std::max(height, width) * factor <= kMaxSide, "RandomZoomOut makes ", draw.size(), " ",
            factor, " times as large, past the limit of ", kMaxSide, " pixels a side");
    const Size size{int(height * factor), int(width * factor)};
    const int left = int(draw.note("left", int((size.width - width) * draw.random.next())));
    const int top = int(draw.note("top", int((size.height - height) * draw.random.next())));
    draw.add(Change::kKeepIntegers);  // since the padded image may be large
    padding.crop(draw, -left, -top, size);
  };
  return Step{Does::kMovePixels, draw_zoom, {}, any_size}.with(padding.fill.rule);
}

}  // namespace
}  // namespace augfuse
