// Steps that filter or scale a volume, and leave its mask alone.
#include <algorithm>

#include "core/error.h"
#include "recipe/step.h"

namespace augfuse {
namespace {

// Each channel is filtered with the chance `channel_p`, by the taps that it draws for each axis.
Step filtering(Fields& fields, std::function<VolumeFilter(Draw&, const Extent&)> draw_filter) {
  const double chance = fields["channel_p"].number({0, 1});
  const auto draw_channel = [=](Draw& draw) {
    if (draw.random.next() < chance) draw.volume().add(draw_filter(draw, draw.volume().extent));
  };
  return Step{Does::kSetValues, draw_channel}.for_volumes(fields["per_channel"].flag());
}

AF_VOLUME_STEP(GaussianBlur) {
  const Interval sigmas = fields["sigma"].interval({0, 64});
  const bool per_axis = fields["per_axis"].flag();
  return filtering(fields, [=](Draw& draw, const Extent& extent) {
    Triple own;
    VolumeFilter filter;
    for (int axis = 0; axis < 3; ++axis) {
      own[axis] = per_axis || axis == 0 ? draw.random.uniform(sigmas.least, sigmas.most) : own[0];
      filter.axes[axis] = AxisTaps::of_gaussian(extent[axis], own[axis]);
    }
    draw.note_row("sigma", {own[0], own[1], own[2]});
    return filter;
  });
}

AF_VOLUME_STEP(RandomLowResolution) {
  const Interval scales = fields["scale"].interval({1.0 / 64, 1});
  return filtering(fields, [=](Draw& draw, const Extent& extent) {
    const double scale = draw.uniform("scale", scales);
    const auto taps = [&](int length) {
      return AxisTaps::of_low_resolution(length, std::max(nearest_pixels(length * scale), 1));
    };
    return VolumeFilter{{taps(extent[0]), taps(extent[1]), taps(extent[2])}};
  });
}

AF_VOLUME_STEP(ZScore) {
  const Field mean = fields["mean"], std = fields["std"], clip = fields["clip"];
  if (mean.is_given() != std.is_given() || mean.count() != std.count()) {
    std.refuse("given with mean, and as long");
  }
  using Numbers = std::vector<double>;
  const Numbers means = mean.is_given() ? mean.numbers({}) : Numbers{};
  const Numbers spreads = std.is_given() ? std.numbers({kTiny}) : Numbers{};
  if (clip.is_given() && clip.count() != 2) clip.refuse("(least, most)");
  const auto limits = clip.is_given() ? std::optional(clip.interval({})) : std::nullopt;
  const auto draw_channel = [=](Draw& draw) {
    DrawnVolume& volume = draw.volume();
    if (limits) draw.add(Line{1, 0, float(limits->least), float(limits->most)});
    if (means.empty()) return draw.add(volume.measure().line(MeasuredLine::kToStandard));
    require(means.size() == 1 || std::ssize(means) == volume.given.channels, "ZScore has ",
            means.size(), " means, but the volume has ", volume.given.channels, " channels");
    const size_t own = *volume.channel % means.size();
    draw.add(Scale{1, float(-means[own])});
    draw.add(Scale{float(1 / spreads[own]), 0});
  };
  Step step = Step{Does::kSetValues, draw_channel}.for_volumes(true).fixed_if();
  step.unbinds_values = true;
  return step;
}

}  // namespace
}  // namespace augfuse
