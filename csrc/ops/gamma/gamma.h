#pragma once

#include "core/argument.h"
#include "core/context.h"
#include "core/tone.h"

namespace augfuse {

// max_value * clamp(gain * max(x / max_value, 0) ^ gamma, 0, 1)
void gamma(const Context& context, const Batch& images, const Argument& gamma, const Argument& gain,
           std::optional<double> max_value);

// Allocates the output and applies one tone step to each frame.
void apply_tone(const Context& context, const Batch& images,
                const std::function<Tone(int64_t sample, int64_t frame)>& tone_of);

Tone gamma_tone(double gamma, double gain, float max_value);

}  // namespace augfuse
