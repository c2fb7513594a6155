// Steps that change values and leave every label where it is.
#include "ops/gamma.h"
#include "recipe/steps/adjustments.h"

namespace augfuse {
namespace {

AF_STEP(RandomGamma) {
  const Interval gammas = fields["gamma"].interval({kTiny}), gains = fields["gain"].interval({0});
  const auto draw_gamma = [=](Draw& draw) {
    const double gamma = draw.uniform("gamma", gammas), gain = draw.uniform("gain", gains);
    gamma_operations(gamma, gain, draw.levels(), [&](const PixelOp& op) { draw.add(op); });
  };
  return Step{Does::kAdjustValues, draw_gamma}.fixed_if(gammas.is_point() && gains.is_point());
}

// What Kornia calls contrast, torchvision calls brightness.
AF_STEP(RandomContrast) {
  const Interval contrasts = fields["contrast"].interval_about(1, {0});
  const auto draw_contrast = [=](Draw& draw) {
    adjust_brightness(draw, draw.uniform("contrast", contrasts));
  };
  return Step{Does::kAdjustValues, draw_contrast}.fixed_if(contrasts.is_point());
}

AF_STEP(RandomBrightness) {
  const Interval brightnesses = fields["brightness"].interval_about(1, {0, 2});
  const auto draw_brightness = [=](Draw& draw) {
    const Levels levels = draw.levels();
    const double offset = (draw.uniform("brightness", brightnesses) - 1) * levels.range();
    draw.add(Line{1, float(offset), levels.black, levels.white});
  };
  return Step{Does::kAdjustValues, draw_brightness}.fixed_if(brightnesses.is_point());
}

AF_STEP(RandomBrightnessContrast) {
  const Interval shifts = fields["brightness_limit"].interval_about(0, {-1, 1});
  const Interval changes = fields["contrast_limit"].interval_about(0, {-1, 10});
  const Field by_max = fields["brightness_by_max"];
  const bool by_mean = !by_max.flag(), is_safe = fields["ensure_safe_range"].flag();
  if (by_mean && is_safe) by_max.refuse("True with ensure_safe_range");
  const auto draw_line = [=](Draw& draw) {
    const Levels levels = draw.levels();
    double gain = 1 + draw.uniform("contrast", changes), shift = draw.uniform("brightness", shifts);
    if (is_safe) shift = std::max(shift, 0.0), gain = std::min(gain, 1 - shift);
    if (!by_mean) {
      const double offset = levels.black * (1 - gain) + shift * levels.range();
      return draw.add(Line{float(gain), float(offset), levels.black, levels.white});
    }
    draw.add(Measurement{.levels = levels, .weighs_alike = true});
    draw.add(
        AboutMean{float(gain), float(shift), float(levels.black * (1 - gain - shift)), levels});
  };
  return Step{Does::kAdjustValues, draw_line}.fixed_if(shifts.is_point() && changes.is_point());
}

AF_STEP(Window) {
  const double low = fields["low"].number();
  const Field high = fields["high"];
  if (!(float(high.number()) - float(low) >= float(kTiny))) high.refuse("above low");
  const float slope = float(1 / (high.number() - low));
  const auto draw_window = [=](Draw& draw) {
    draw.add(Scale{1, float(-low)});  // first, so that a narrow window far from 0 loses nothing
    draw.add(Line{slope, 0, 0, 1});
    draw.add(Change::kToFloat32);
  };
  return {.does = Does::kSetValues, .draw = draw_window, .makes_floats = true, .darkest = low};
}

}  // namespace
}  // namespace augfuse
