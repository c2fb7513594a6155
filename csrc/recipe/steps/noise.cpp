// Steps that add noise or hide part of the image. Labels stay as they are.
#include <algorithm>
#include <cmath>

#include "recipe/step.h"

namespace augfuse {
namespace {

Noise noise_in(Draw& draw, Rect rect, double mean, double sigma, bool replaces) {
  const uint64_t key = draw.random.bits();
  return {rect, {uint32_t(key), uint32_t(key >> 32)}, float(mean), float(sigma), replaces};
}

void fill_rect(Draw& draw, Rect rect, const Fill& fill) {
  const std::vector<float> values = draw.values_of(fill);
  if (values.size() == 1) return draw.add(FillRect{rect, values[0]});
  draw.add(FillRectByChannel{rect, draw.add_numbers(values)});
}

AF_STEP(GaussianNoise) {
  const double mean = fields["mean"].number(), sigma = fields["sigma"].number({0});
  const bool clips = fields["clip"].flag();
  const auto draw_noise = [=](Draw& draw) {
    const Levels levels = draw.levels();
    const Rect all{0, 0, draw.size().width, draw.size().height};
    draw.add(noise_in(draw, all, mean * levels.range(), sigma * levels.range(), false));
    if (clips) draw.add(Line{1, 0, levels.black, levels.white});
  };
  return {Does::kAdjustValues, draw_noise};
}

std::optional<Rect> rect_to_erase(RandomStream& random, Size image, Interval scale,
                                  Interval ratio) {
  constexpr int kAttempts = 10;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double area = random.uniform(scale.least, scale.most) * image.height * image.width;
    const double aspect = random.log_uniform(ratio.least, ratio.most);
    const int height = nearest_pixels(std::sqrt(area * aspect));
    const int width = nearest_pixels(std::sqrt(area / aspect));
    if (height >= image.height || width >= image.width) continue;
    if (height == 0 || width == 0) break;
    const int top = random.integer(0, image.height - height);
    const int left = random.integer(0, image.width - width);
    return Rect{left, top, left + width, top + height};
  }
  return std::nullopt;
}

AF_STEP(RandomErasing) {
  const Interval scale = fields["scale"].interval({0, 1}),
                 ratio = fields["ratio"].interval({kTiny});
  const Field value = fields["value"];
  const bool is_noise = value.is_word() && value.choice({"random"}) == 0;
  const Fill fill = is_noise ? Fill() : Fill(value);
  fields["inplace"].flag();  // a recipe never changes its input

  const auto draw_patch = [=](Draw& draw) {
    const std::optional<Rect> rect = rect_to_erase(draw.random, draw.size(), scale, ratio);
    if (!rect) return;
    draw.note_block(*rect);
    if (is_noise) {
      const Levels levels = draw.assumed_levels();
      draw.add(noise_in(draw, *rect, levels.black, levels.range(), true));
    } else {
      fill_rect(draw, *rect, fill);
    }
  };
  return {.does = Does::kSetValues,
          .draw = draw_patch,
          .channels_for = fill.rule,
          .may_follow_normalize = true};
}

AF_STEP(RandomCutout) {
  constexpr int kMostBlocks = 1024;
  const Field counts = fields["blocks"];
  for (int i = 0; i < counts.count(); ++i) counts.item(i).integer(0, kMostBlocks);
  const Interval blocks = counts.interval({0, kMostBlocks});
  const Interval shares = fields["size"].interval({kTiny, 1});
  const Fill fill(fields["fill"]);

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
      draw.note_block({left, top, right, bottom});
      fill_rect(draw, {left, top, right, bottom}, fill);
    }
  };
  return Step{Does::kSetValues, draw_blocks}.with(fill.rule);
}

}  // namespace
}  // namespace augfuse
