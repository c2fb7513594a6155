// Bilinear sampling of bytes where rows stay rows: a zoom and shift, of an image or of a mosaic's
// canvas, or a resize that enlarges.
#pragma once

#include "core/packed_pass.h"

namespace augfuse::AUGFUSE_SIMD {

// Returns false, having done nothing, unless it suits the pass. That does not depend on the rows
// asked for, the layout or the instruction set.
bool sample_upright(const PackedPass& pass, const Tables& tables, int top, int bottom);

}  // namespace augfuse::AUGFUSE_SIMD
