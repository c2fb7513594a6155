// The kernels for Sampling::kConvolve: a separable, symmetric filter with mirrored edges.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

// The pixel that a position beyond an edge reflects. The edge's own pixel is not repeated.
AF_INLINE int mirrored(int position, int extent) {
  if (static_cast<unsigned>(position) < static_cast<unsigned>(extent)) return position;
  const int period = greater(2 * extent - 2, 1);
  int folded = position < 0 ? -position : position;
  if (folded >= period) folded %= period;
  return lesser(folded, period - folded);
}

// The result for a sharpening filter, from the filtered value and the input's own.
template <class F>
AF_INLINE F sharpened(const PackedPass& pass, F filtered, F own, IntLanes<F> x, int y) {
  const auto [height, width] = pass.in.size;
  const Rect inner{1, 1, width - 1, height - 1};
  if (!inner.has_row(y)) return own;
  return inner.has_column(x) ? filtered + pass.convolution.own_weight * own : own;
}

AF_DECLARE_SIMD(cpu::Kernel convolve_rows)

cuda::Kernel convolve_cuda_kernel(const PackedPass& pass);

}  // namespace augfuse
