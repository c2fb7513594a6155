#pragma once

#include "core/packed_pass.h"
#include "cpu/isa.h"

namespace augfuse::cpu {

// Threads share a pass by bands of rows that start at multiples of this. The spline's tiles then
// fall in the same places however the pass is cut, and so do its roundings.
inline constexpr int kBandRows = 32;

// Writes output rows [top, bottom) of a pass.
using Kernel = void(const PackedPass& pass, const Tables& tables, int top, int bottom);

}  // namespace augfuse::cpu
