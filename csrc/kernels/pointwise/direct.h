// A pass with one cheap operation goes from load to store in registers, without a span between.
#pragma once

#include "core/packed_pass.h"

namespace augfuse::AUGFUSE_SIMD {

// Takes a whole pass. Returns false if the pass is still to be done.
bool transform_directly(const PackedPass& pass, const Tables& tables);

}  // namespace augfuse::AUGFUSE_SIMD
