// Resizing bytes in 16-bit integers, for a result that is rounded to bytes in any case.
#pragma once

#include "core/packed_pass.h"

namespace augfuse::AUGFUSE_SIMD {

// Returns false, having done nothing, unless it suits the pass. That does not depend on the rows
// asked for, the layout or the instruction set.
bool resize_bytes(const PackedPass& pass, const Tables& tables, int top, int bottom);

}  // namespace augfuse::AUGFUSE_SIMD
