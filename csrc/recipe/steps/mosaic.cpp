// Four images on one canvas, as YOLOv4 (Bochkovskiy et al., 2020) brought it in.
#include "recipe/company.h"
#include "recipe/steps/padding.h"

namespace augfuse {
namespace {

constexpr int kLargestPool = 1 << 16;

// The image has one corner at the point where the quarters meet. They count in reading order.
Placement in_quarter(int quarter, int64_t sample, Size input, const MosaicFacts& mosaic, int x,
                     int y) {
  const Size scaled = mosaic.scaled(input), canvas = mosaic.canvas();
  const bool is_right = quarter % 2, is_low = quarter / 2;
  return {
      sample,
      input,
      scaled,
      is_right ? x : x - scaled.width,
      is_low ? y : y - scaled.height,
      {is_right ? x : 0, is_low ? y : 0, is_right ? canvas.width : x, is_low ? canvas.height : y}};
}

AF_STEP(Mosaic) {
  const int size = int(fields["size"].integer(1, kMaxSide / 2));
  const Padding padding{Fill(fields["fill"])};
  MosaicFacts mosaic{size, int(fields["pool"].integer(kCanvasParts, kLargestPool)), {}};

  const auto draw_mosaic = [=](Draw& draw) {
    const int x = int(draw.note("x", draw.random.integer(size / 2, size + size / 2)));
    const int y = int(draw.note("y", draw.random.integer(size / 2, size + size / 2)));
    const int own_quarter = int(draw.note("quarter", draw.random.integer(0, kCanvasParts - 1)));
    const int64_t row = draw.so_far().index;
    const auto partners = draw.company ? draw.company->partners_of(row, draw.random.bits())
                                       : std::array{row, row, row};
    std::vector<Placement> images{in_quarter(own_quarter, row, draw.size(), mosaic, x, y)};
    for (const int64_t partner : partners) {
      const int quarter = (own_quarter + int(images.size())) % kCanvasParts;
      const Size input = draw.company ? draw.company->members[partner].size : draw.size();
      images.push_back(in_quarter(quarter, partner, input, mosaic, x, y));
    }
    draw.start_on_canvas(mosaic.canvas(), std::move(images), padding.fill);
  };
  mosaic.draw_alone = [padding, mosaic](Draw& draw) {
    const Size scaled = mosaic.scaled(draw.size()), canvas = mosaic.canvas();
    draw.resize(scaled);
    padding.crop(draw, -((canvas.width - scaled.width) / 2), -((canvas.height - scaled.height) / 2),
                 canvas);
  };
  return {.does = Does::kJoinSamples,
          .draw = draw_mosaic,
          .channels_for = padding.fill.rule,
          .mosaic = mosaic};
}

}  // namespace
}  // namespace augfuse
