// Copies the nearest element of any type, bit for bit, at a span's worth of confined positions.
#pragma once

#include "kernels/warp/sampler.h"

namespace augfuse::AUGFUSE_SIMD {

void copy_nearest(const PackedPass& pass, const Positions& span);

}  // namespace augfuse::AUGFUSE_SIMD
