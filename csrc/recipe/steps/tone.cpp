// Steps that change values and leave every label where it is.
#include "ops/gamma.h"
#include "recipe/step.h"

namespace augfuse {
namespace {

AF_STEP(RandomGamma) {
  const Interval gammas = fields["gamma"].interval({kTiny}), gains = fields["gain"].interval({0});
  const auto draw_gamma = [=](Draw& draw) {
    const double gamma = draw.uniform("gamma", gammas), gain = draw.uniform("gain", gains);
    gamma_operations(gamma, gain, draw.levels(), [&](const PixelOp& op) { draw.add(op); });
  };
  return {Does::kAdjustValues, draw_gamma};
}

AF_STEP(RandomContrast) {
  const Interval contrasts = fields["contrast"].interval_about(1, {0});
  const auto draw_contrast = [=](Draw& draw) {
    const auto [black, white] = draw.levels();
    const double factor = draw.uniform("contrast", contrasts);
    draw.add(Line{float(factor), float(black - factor * black), black, white});
  };
  return {Does::kAdjustValues, draw_contrast};
}

AF_STEP(RandomBrightness) {
  const Interval brightnesses = fields["brightness"].interval_about(1, {0, 2});
  const auto draw_brightness = [=](Draw& draw) {
    const Levels levels = draw.levels();
    const double offset = (draw.uniform("brightness", brightnesses) - 1) * levels.range();
    draw.add(Line{1, float(offset), levels.black, levels.white});
  };
  return {Does::kAdjustValues, draw_brightness};
}

AF_STEP(RandomCutout) {
  constexpr int kMostBlocks = 1024;
  const Field counts = fields["blocks"];
  for (int i = 0; i < counts.count(); ++i) counts.item(i).integer(0, kMostBlocks);
  const Interval blocks = counts.interval({0, kMostBlocks});
  const Interval shares = fields["size"].interval({kTiny, 1});
  const float fill = static_cast<float>(fields["fill"].number());

  const auto draw_blocks = [=](Draw& draw) {
    const auto place = [&](int extent) {
      const double share = draw.random.uniform(shares.least, shares.most);
      const int length = std::clamp(nearest_pixels(extent * share), 1, extent);
      const int start = draw.random.integer(0, extent - length);
      return std::pair(start, start + length);
    };
    for (int count = draw.random.integer(int(blocks.least), int(blocks.most)); count > 0; --count) {
      const auto [left, right] = place(draw.size().width);
      const auto [top, bottom] = place(draw.size().height);
      draw.note_row("blocks", {double(left), double(top), double(right), double(bottom)});
      draw.add(FillRect{{left, top, right, bottom}, fill});
    }
  };
  return {Does::kSetValues, draw_blocks};
}

}  // namespace
}  // namespace augfuse
