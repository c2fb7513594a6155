#include "ops/gamma.h"

#include <cfloat>

#include "core/error.h"
#include "kernels/execute.h"
#include "ops/range_check.h"

namespace augfuse {

void gamma_operations(double gamma, double gain, Levels levels,
                      const std::function<void(const PixelOp&)>& add) {
  const auto [black, white] = levels;
  if (gamma == 1 && gain > 0)
    return add(Line{float(gain), float(black - gain * black), black, white});
  const float log2_gain = gain >= DBL_MIN ? float(log2_precise(gain)) : -__builtin_inff();
  if (black != 0) add(Scale{1, -black});
  add(Gamma{float(gamma), log2_gain, make_divisor(levels.range())});
  if (black != 0) add(Line{1, black, black, white});
}

void gamma(const Context& context, const Batch& images, const Argument& gamma, const Argument& gain,
           const GivenLevels& given) {
  require_image_type(images.type);
  const Levels levels = given.resolve(images.type);
  static RangeCheck::CallCount calls;
  RangeCheck range_check(context.device, images, given, calls);

  const Batch output = context.outputs.allocate({images.type, std::identity{}});
  Plan plan;
  for (int64_t sample = 0; sample < images.size(); ++sample) {
    for (int64_t frame = 0; frame < images[sample].frames; ++frame) {
      const double exponent = gamma.number(sample, frame), factor = gain.number(sample, frame);
      require(exponent > 0 && exponent <= FLT_MAX, "gamma of sample ", sample,
              " must be positive and finite, but is ", exponent);
      require(factor >= 0 && factor <= FLT_MAX, "gain of sample ", sample,
              " must be finite and not negative, but is ", factor);
      Pass pass(images[sample].first.size);
      if (const auto watch = range_check.watch_for(sample)) pass.operations.push_back(*watch);
      gamma_operations(exponent, factor, levels,
                       [&](const PixelOp& op) { pass.operations.push_back(op); });
      plan.add({images[sample].frame(frame)}, {output[sample].frame(frame)}, pass);
    }
  }
  execute(context.device, plan);
  range_check.finish();
}

}  // namespace augfuse
