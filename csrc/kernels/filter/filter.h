// The kernels for Sampling::kConvolve: a separable, symmetric filter with mirrored edges.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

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
