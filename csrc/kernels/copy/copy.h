// The CPU kernel for passes that move elements unchanged, which need not pass through floats.
// On a GPU, the pointwise kernel copies at the speed of memory.
#pragma once

#include "cpu/kernel.h"

namespace augfuse {

// Runs, or decoded RGB bytes on their way to planes.
inline bool is_plain_copy(const PackedPass& pass) {
  const bool splits_rgb =
      pass.in.type == DType::kUInt8 && pass.in.is_rgb() && pass.out.stride_x == 1;
  return keeps_values(pass) && (as_runs(pass).length || splits_rgb);
}

AF_DECLARE_SIMD(cpu::Kernel copy_rows)

}  // namespace augfuse
