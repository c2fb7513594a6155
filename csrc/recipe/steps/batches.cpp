// Steps that mix each sample with an earlier one. They only draw; recipe/mixing.h does the rest.
#include <algorithm>
#include <cmath>

#include "recipe/step.h"
#include "recipe/steps/shares.h"

namespace augfuse {
namespace {

constexpr int kMostClasses = 1 << 24;

Step mixing_step(Fields& fields, bool cuts, Mix (*mix_for)(Draw&, double own_share)) {
  const double alpha = fields["alpha"].number({kTiny, 1e6});
  const Field classes = fields["num_classes"];
  const auto draw_mix = [=](Draw& draw) {
    const Mix mix = mix_for(draw, symmetric_beta(draw.random, alpha));
    draw.note("lam", mix.own_share);
    draw.mix(mix);
  };
  return {.does = Does::kMixSamples,
          .draw = draw_mix,
          .may_follow_normalize = true,
          .classes = classes.is_given() ? int(classes.integer(1, kMostClasses)) : 0,
          .blends = !cuts,
          .cuts = cuts};
}

AF_STEP(MixUp) {
  return mixing_step(fields, false, [](Draw&, double own_share) { return Mix{own_share}; });
}

AF_STEP(CutMix) {
  return mixing_step(fields, true, [](Draw& draw, double own_share) {
    const auto place = [&](int extent) {
      const int centre = draw.random.integer(0, extent - 1);
      const int half = int(0.5 * std::sqrt(1 - own_share) * extent);
      return std::pair(std::max(centre - half, 0), std::min(centre + half, extent));
    };
    const auto [height, width] = draw.size();
    const auto [left, right] = place(width);
    const auto [top, bottom] = place(height);
    draw.note_block({left, top, right, bottom});
    const double covered = double(right - left) * (bottom - top) / (double(height) * width);
    return Mix{1 - covered, Rect{left, top, right, bottom}};
  });
}

AF_STEP(CopyPaste) {
  const auto draw_paste = [](Draw& draw) { draw.mix({.paste_key = draw.random.bits()}); };
  return {
      .does = Does::kMixSamples, .draw = draw_paste, .may_follow_normalize = true, .pastes = true};
}

}  // namespace
}  // namespace augfuse
