// Steps that add noise or hide part of the image.
#include <algorithm>
#include <cmath>

#include "recipe/steps/adjustments.h"

namespace augfuse {
namespace {

constexpr int kMostBlocks = 1024;

Noise noise_in(Draw& draw, Rect rect, double mean, double sigma, Noise::Use use) {
  const uint64_t key = draw.random.bits();
  return {rect, {uint32_t(key), uint32_t(key >> 32)}, float(mean), float(sigma), use};
}

void fill_rect(Draw& draw, Rect rect, const Fill& fill) {
  const std::vector<float> values = draw.values_of(fill);
  if (values.size() == 1) return draw.add(FillRect{rect, values[0]});
  draw.add(FillRectByChannel{rect, draw.add_numbers(values)});
}

// With a value for each channel, which `draw_value` gives.
template <class DrawValue>
void fill_with_a_colour(Draw& draw, Rect rect, DrawValue draw_value) {
  std::array<float, kMostDrawnChannels> colour;
  for (float& value : colour) value = float(draw_value());
  draw.add(FillRectByChannel{rect, draw.add_numbers(colour)});
}

Rect all_of(const Draw& draw) { return {0, 0, draw.size().width, draw.size().height}; }

AF_STEP(GaussianNoise) {
  const Interval means = fields["mean"].interval({}), sigmas = fields["sigma"].interval({0});
  const Field per_channel = fields["per_channel"];
  const bool clips = fields["clip"].flag(),
             is_shared = per_channel.is_given() && !per_channel.flag();
  const auto draw_noise = [=](Draw& draw) {
    const Levels levels = draw.levels();
    const double mean = draw.within("mean", means), sigma = draw.within("sigma", sigmas);
    Noise noise =
        noise_in(draw, all_of(draw), mean * levels.range(), sigma * levels.range(), Noise::kAdd);
    noise.is_shared = is_shared;
    draw.add(noise);
    if (clips) clamp(draw);
  };
  return Step{Does::kAdjustValues, draw_noise}.for_volumes();
}

AF_STEP(MultiplicativeNoise) {
  const auto [least, most] = fields["multiplier"].interval({0, 1e6});
  const bool is_shared = !fields["per_channel"].flag();
  const auto draw_noise = [=, middle = (least + most) / 2, reach = (most - least) / 2](Draw& draw) {
    const float black = draw.levels().black;
    Noise noise = noise_in(draw, all_of(draw), middle, reach, Noise::kMultiply);
    noise.is_even = true, noise.is_shared = is_shared;
    if (black != 0) draw.add(Scale{1, -black});
    draw.add(noise);
    draw.add(Line{1, black, draw.limits().black, draw.limits().white});
  };
  return Step{Does::kAdjustValues, draw_noise}.for_volumes();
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
  const bool is_random = value.is_word(),
             is_a_colour = is_random && value.choice({"random", "random_color"});
  const Fill fill = is_random ? Fill() : Fill(value);
  const Field count = fields["count"];
  const Interval counts = count.is_given() ? count.whole_interval(1, kMostBlocks) : Interval{1, 1};
  fields["inplace"].flag();  // a recipe never changes its input

  const auto draw_patch = [=](Draw& draw) {
    const int patches = counts.most > 1 ? draw.whole("count", counts) : 1;
    const Levels levels = draw.assumed_levels();
    for (int patch = 0; patch < patches; ++patch) {
      const auto rect = rect_to_erase(draw.random, draw.size(),
                                      {scale.least / patches, scale.most / patches}, ratio);
      if (!rect) continue;
      draw.note_block(*rect);
      if (is_a_colour) {
        fill_with_a_colour(draw, *rect,
                           [&] { return levels.black + levels.range() * draw.random.normal(); });
      } else if (is_random) {
        draw.add(noise_in(draw, *rect, levels.black, levels.range(), Noise::kReplace));
      } else {
        fill_rect(draw, *rect, fill);
      }
    }
  };
  return {.does = Does::kSetValues,
          .draw = draw_patch,
          .channels_for = is_a_colour ? few_channels(fields) : fill.rule,
          .may_follow_normalize = true};
}

AF_STEP(RandomCutout) {
  const Interval blocks = fields["blocks"].whole_interval(0, kMostBlocks);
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

AF_STEP(CoarseDropout) {
  constexpr int kMostHolesForLabels = 256;  // the cost for a box grows with the cube of those in it
  const bool fills_masks = fields["fills_masks"].flag(),
             hides_labels = fields["hides_labels"].flag();
  const Interval counts =
      fields["holes"].whole_interval(0, hides_labels ? kMostHolesForLabels : kMostBlocks);
  const Interval heights = fields["height"].interval({0, kMaxSide}),
                 widths = fields["width"].interval({0, kMaxSide});
  const Field value = fields["fill"];
  const bool is_random = value.is_word(),
             is_a_colour = is_random && value.choice({"random", "random_color"});
  const Fill fill = is_random ? Fill() : Fill(value);

  const auto draw_holes = [=](Draw& draw) {
    const auto place = [&](Interval lengths, int extent) {
      const int most = std::min(int(lengths.most), extent);
      const int length =
          heights.most >= 1
              ? draw.random.integer(std::min(int(lengths.least), most), most)
              : int(extent * std::min(draw.random.uniform(lengths.least, lengths.most), 1.0));
      const int start = draw.random.integer(0, extent - length);
      return std::pair(start, start + length);
    };
    const Levels levels = draw.assumed_levels();
    std::vector<Rect> holes;
    for (int count = draw.whole("holes", counts); count > 0; --count) {
      const auto [top, bottom] = place(heights, draw.size().height);
      const auto [left, right] = place(widths, draw.size().width);
      const Rect hole{left, top, right, bottom};
      if (hole.is_empty()) continue;
      draw.note_block(holes.emplace_back(hole));
      if (is_a_colour) {
        fill_with_a_colour(draw, hole,
                           [&] { return draw.random.uniform(levels.black, levels.white); });
      } else if (is_random) {
        Noise noise = noise_in(draw, hole, levels.black + levels.range() / 2, levels.range() / 2,
                               Noise::kReplace);
        noise.is_even = true;
        draw.add(noise);
      } else {
        fill_rect(draw, hole, fill);
      }
    }
    if (holes.empty() || !(fills_masks || hides_labels)) return;
    Map map = Map::of_holes(draw.size(), holes);
    map.fills_masks = fills_masks, map.hides_labels = hides_labels;
    draw.add(std::move(map));
  };
  return Step{fills_masks || hides_labels ? Does::kMovePixels : Does::kSetValues, draw_holes}.with(
      is_a_colour ? few_channels(fields) : fill.rule);
}

}  // namespace
}  // namespace augfuse
