// The CPU kernel for a mask that is resized, shifted or mirrored, but not turned. Each output row
// then shows one input row, and all rows pick the same columns.
#pragma once

#include "cpu/kernel.h"

namespace augfuse {

inline bool picks_rows_and_columns(const PackedPass& pass, const Tables& tables) {
  for (int index = 0; index < pass.maps.count; ++index) {
    if (!tables.maps[pass.maps.first + index].is_upright()) return false;
  }
  return pass.sampling == Sampling::kNearestBits && pass.maps.count > 0;
}

AF_DECLARE_SIMD(cpu::Kernel pick_rows)

}  // namespace augfuse
