#include "recipe/steps/adjustments.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace augfuse {
namespace {

// Integers may have come through a step that left them between levels, and count as the nearest.
float edge_below(const Draw& draw, double threshold) {
  return float(draw.has_integers() ? std::ceil(threshold - 1e-6) - 0.5 : threshold);
}

// Equal bins from black to white. An integer takes up the width of a level.
Bins bins_of(const Draw& draw, int count, double count_for_floats) {
  const Levels levels = draw.levels();
  if (!draw.has_integers()) {
    return {levels.black, float(count_for_floats / levels.range()), float(count - 1)};
  }
  return {levels.black - 0.5f, count / (levels.range() + 1), float(count - 1)};
}

constexpr double kNegligible = 1e-7, kNegligibleInBytes = 1e-4;

// From the centre outwards. Outer taps that add up to less than `negligible` are left out.
std::vector<float> gaussian(int radius, double sigma, double negligible) {
  std::vector<double> weights;
  for (int i = 0; i <= radius; ++i) weights.push_back(std::exp(-0.5 * (i / sigma) * (i / sigma)));
  double total = 2 * std::accumulate(weights.begin(), weights.end(), 0.0) - 1, dropped = 0;
  for (; weights.size() > 1 && dropped + 2 * weights.back() < negligible * total;
       weights.pop_back()) {
    dropped += 2 * weights.back();
  }
  std::vector<float> shares;
  for (double weight : weights) shares.push_back(float(weight / (total - dropped)));
  return shares;
}

}  // namespace

OwnRange::OwnRange(Draw& draw, bool keeps_statistics)
    : draw_(draw), keeps_statistics_(keeps_statistics) {
  if (draw.is_unbounded() || keeps_statistics) before_ = draw.volume().measure();
  if (draw.is_unbounded()) draw.add(before_->line(MeasuredLine::kToUnit));
}

void OwnRange::restore() const {
  if (keeps_statistics_) {
    draw_.add(draw_.volume().measure().line(MeasuredLine::kToStandard));
    draw_.add(before_->line(MeasuredLine::kFromStandard));
    clamp(draw_);
  } else if (before_) {
    draw_.add(before_->line(MeasuredLine::kFromUnit));
  }
}

void clamp(Draw& draw) {
  if (!draw.is_unbounded()) draw.add(Line{1, 0, draw.levels().black, draw.levels().white});
}

void adjust_brightness(Draw& draw, double factor) {
  const float black = draw.levels().black;
  const auto [low, high] = draw.limits();
  draw.add(Line{float(factor), float(black - factor * black), low, high});
}

void adjust_contrast(Draw& draw, double factor) {
  if (factor == 1) return;
  if (draw.is_volume()) {
    const Measuring own = draw.volume().measure();
    draw.add(own.line(MeasuredLine::kToStandard));
    draw.add(Scale{float(factor), 0});
    draw.add(own.line(draw.is_unbounded() ? MeasuredLine::kFromStandardWithinRange
                                          : MeasuredLine::kFromStandard));
    return clamp(draw);
  }
  draw.add(Measurement{Statistic::kMeanGrey, draw.levels()});
  draw.add(AboutMean{float(factor), 1 - float(factor), 0, draw.levels()});
}

void adjust_saturation(Draw& draw, double factor) {
  const auto [black, white] = draw.levels();
  if (factor == 1) return;
  draw.add(Saturate{float(factor), float((1 - factor) * kGreyShortfall * black), black, white});
}

// The image is blended with its mean over 3x3 pixels, in which the centre counts five times.
void adjust_sharpness(Draw& draw, double factor) {
  if (factor == 1) return;
  const float share = float((1 - factor) / 13);
  Convolution filter = convolution_of(draw, {share, share}, {1, 1});
  filter.sharpens = true;
  filter.own_weight = float(factor + 4 * (1 - factor) / 13);
  draw.add(filter);
  clamp(draw);
}

void blur(Draw& draw, int radius_x, int radius_y, double sigma) {
  // Whether it blurs at all must not depend on the type, which a decoder's region cannot know.
  if (gaussian(std::max(radius_x, radius_y), sigma, kNegligible).size() == 1) return;
  const double negligible = draw.type() == DType::kUInt8 ? kNegligibleInBytes : kNegligible;
  draw.add(convolution_of(draw, gaussian(radius_x, sigma, negligible),
                          gaussian(radius_y, sigma, negligible)));
}

Convolution convolution_of(Draw& draw, const std::vector<float>& across,
                           const std::vector<float>& down) {
  const auto add = [&](const std::vector<float>& half) {
    draw.add_numbers(std::vector(half.rbegin(), half.rend() - 1));
    return draw.add_numbers(half);
  };
  return {add(across), add(down), int(across.size()) - 1, int(down.size()) - 1};
}

void invert(Draw& draw) { draw.add(Scale{-1, draw.levels().black + draw.levels().white}); }

void posterize(Draw& draw, int bits) {
  const Levels levels = draw.levels();
  const int count = 1 << bits;
  const float step = (levels.range() + draw.has_integers()) / count;
  if (draw.has_integers() && step <= 1) return;
  draw.add(Posterize{bins_of(draw, count, count), step, levels.black});
}

void solarize(Draw& draw, double threshold) {
  const auto [black, white] = draw.levels();
  draw.add(Solarize{edge_below(draw, threshold), -1, black + white, 0, white});
}

void lift_below(Draw& draw, double threshold, double lift) {
  draw.add(Solarize{edge_below(draw, threshold), 1, 0, float(lift), draw.levels().white});
}

void autocontrast(Draw& draw) {
  draw.add(Measurement{Statistic::kExtremes, draw.levels()});
  draw.add(Stretch{draw.levels()});
}

void equalize(Draw& draw, bool starts_at_black) {
  // A deep image may use only a sliver of its range, so each of its levels has a bin.
  const int count = draw.type() == DType::kUInt8 ? kByteLevels : kMostBins;
  const int levels = draw.has_integers() ? int(std::ceil(draw.levels().range())) + 1 : count;
  const Bins bins = bins_of(draw, std::clamp(levels, kByteLevels, count), count);
  draw.add(Measurement{Statistic::kEqualizer, draw.levels(), bins, false, starts_at_black});
  draw.add(Equalize{bins});
}

}  // namespace augfuse
