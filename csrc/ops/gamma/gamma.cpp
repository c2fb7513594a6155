#include "ops/gamma/gamma.h"

#include <cfloat>

#include "core/error.h"
#include "ops/execute.h"

namespace augfuse {

Tone gamma_tone(double gamma, double gain, float max_value) {
  if (gamma == 1 && gain > 0) return {.kind = Tone::kLine, .line = {float(gain), 0, max_value}};
  const float log2_gain = gain >= DBL_MIN ? float(log2_precise(gain)) : -__builtin_inff();
  return {.kind = Tone::kGamma, .gamma = {float(gamma), log2_gain, make_divisor(max_value)}};
}

void apply_tone(const Context& context, const Batch& images,
                const std::function<Tone(int64_t sample, int64_t frame)>& tone_of) {
  const Batch output = context.outputs.allocate({images.type, std::identity{}});
  Plan plan;
  Pass pass;
  for (int64_t sample = 0; sample < images.size(); ++sample) {
    for (int64_t frame = 0; frame < images[sample].frames; ++frame) {
      pass.tones = {tone_of(sample, frame)};
      plan.add({images[sample].frame(frame)}, {output[sample].frame(frame)}, pass);
    }
  }
  execute(context.device, plan);
}

void gamma(const Context& context, const Batch& images, const Argument& gamma, const Argument& gain,
           std::optional<double> max_value) {
  require_image_type(images.type);
  const float white = resolve_max_value(max_value, images.type);
  apply_tone(context, images, [&](int64_t sample, int64_t frame) {
    const double exponent = gamma.number(sample, frame), factor = gain.number(sample, frame);
    require(exponent > 0 && exponent <= FLT_MAX, "gamma of sample ", sample,
            " must be positive and finite, but is ", exponent);
    require(factor >= 0 && factor <= FLT_MAX, "gain of sample ", sample,
            " must be finite and not negative, but is ", factor);
    return gamma_tone(exponent, factor, white);
  });
}

}  // namespace augfuse
