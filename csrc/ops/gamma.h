#pragma once

#include "core/argument.h"
#include "core/context.h"
#include "core/levels.h"
#include "core/pixel_ops.h"

namespace augfuse {

// clamp(gain * max(x, 0) ^ gamma, 0, 1), on the scale where black is 0 and white is 1.
void gamma(const Context& context, const Batch& images, const Argument& gamma, const Argument& gain,
           const GivenLevels& given);

// Calls `add` with each pixel operation of that curve.
void gamma_operations(double gamma, double gain, Levels levels,
                      const std::function<void(const PixelOp&)>& add);

}  // namespace augfuse
