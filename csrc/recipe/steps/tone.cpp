// Steps that change values and leave every label where it is.
#include "ops/gamma.h"
#include "recipe/steps/adjustments.h"

namespace augfuse {
namespace {

AF_STEP(RandomGamma) {
  const Interval gammas = fields["gamma"].interval({kTiny}), gains = fields["gain"].interval({0});
  const bool inverts = fields["on_negative"].flag(), keeps = fields["keep_statistics"].flag();
  const bool is_balanced = fields["balanced"].flag() && gammas.least < 1 && gammas.most > 1;
  const auto draw_gamma = [=](Draw& draw) {
    Interval side = gammas;
    if (is_balanced) (draw.random.next() < 0.5 ? side.most : side.least) = 1;
    const double gamma = draw.uniform("gamma", side), gain = draw.uniform("gain", gains);
    const OwnRange range(draw, keeps);
    if (inverts) invert(draw);
    gamma_operations(gamma, gain, draw.levels(), [&](const PixelOp& op) { draw.add(op); });
    if (inverts) invert(draw);
    range.restore();
  };
  return Step{.does = Does::kAdjustValues, .draw = draw_gamma, .keeps_statistics = keeps}
      .fixed_if(gammas.is_point() && gains.is_point())
      .for_volumes(fields["per_channel"].flag());
}

// What Kornia calls contrast, torchvision calls brightness.
AF_STEP(RandomContrast) {
  const Interval contrasts = fields["contrast"].interval_about(1, {0});
  const bool is_about_mean = fields["about_mean"].flag();
  const auto draw_contrast = [=](Draw& draw) {
    (is_about_mean ? adjust_contrast : adjust_brightness)(draw,
                                                          draw.uniform("contrast", contrasts));
  };
  const ChannelRule rule = is_about_mean ? grey_or_rgb(fields) : nullptr;  // of a flat image
  return Step{Does::kAdjustValues, draw_contrast}
      .with(rule)
      .fixed_if(contrasts.is_point())
      .for_volumes(fields["per_channel"].flag());
}

AF_STEP(RandomBrightness) {
  const Interval brightnesses = fields["brightness"].interval_about(1, {0, 2});
  const auto draw_brightness = [=](Draw& draw) {
    const Levels levels = draw.levels();
    const double offset = (draw.uniform("brightness", brightnesses) - 1) * levels.range();
    const OwnRange range(draw);
    draw.add(Line{1, float(offset), levels.black, levels.white});
    range.restore();
  };
  return Step{Does::kAdjustValues, draw_brightness}
      .fixed_if(brightnesses.is_point())
      .for_volumes(fields["per_channel"].flag());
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
      const OwnRange range(draw);
      draw.add(Line{float(gain), float(offset), levels.black, levels.white});
      return range.restore();
    }
    draw.add(Measurement{.levels = levels, .weighs_alike = true});
    draw.add(
        AboutMean{float(gain), float(shift), float(levels.black * (1 - gain - shift)), levels});
  };
  Step step = Step{Does::kAdjustValues, draw_line}.for_volumes(fields["per_channel"].flag());
  step.is_fixed = shifts.is_point() && changes.is_point(), step.takes_volumes = !by_mean;
  return step;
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
  return Step{.does = Does::kSetValues, .draw = draw_window, .makes_floats = true, .darkest = low}
      .for_volumes();
}

}  // namespace
}  // namespace augfuse
