// The CPU kernels for passes that move or fill elements, which need not pass through floats.
// On a GPU, the pointwise and warp kernels do this work.
#pragma once

#include "cpu/kernel.h"

namespace augfuse {

// Whether the rows of both images are runs of whole pixels, or of one plane each. Those of the
// input may run backwards.
AF_INLINE bool have_like_rows(const Image& in, const Image& out) {
  const int64_t step = in.stride_x < 0 ? -in.stride_x : in.stride_x;
  const bool are_packed = out.is_packed() && step == in.channels && (in.stride_c == 1 || step == 1);
  return are_packed || (step == 1 && out.stride_x == 1);
}

// Decoded RGB bytes on their way to planes.
AF_INLINE bool splits_rgb(const Image& in, const Image& out) {
  return in.type == DType::kUInt8 && (in.is_rgb() || in.is_rgb(-1)) && out.stride_x == 1;
}

// For a pass without maps whose only operations, if any, are fills.
bool is_plain_copy(const PackedPass& pass, const Tables& tables);
AF_DECLARE_SIMD(cpu::Kernel copy_rows)

// For a pass whose one map shifts by whole pixels. It cuts the output into rectangles, each of
// which is a view of the input or of the fill, and hands those to `run_piece`.
bool is_plain_shift(const PackedPass& pass, const Tables& tables);
void shift_rows(const PackedPass& pass, const Tables& tables, int top, int bottom,
                cpu::Kernel* run_piece);

// For a pass that changes no value, and either has a quarter turn as its one map or copies planes
// that are stored by columns.
bool is_plain_turn(const PackedPass& pass, const Tables& tables);
AF_DECLARE_SIMD(cpu::Kernel turn_rows)

}  // namespace augfuse
