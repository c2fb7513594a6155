// The kernels for antialiased resizing.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

struct ResizeInput {
  Image in;
  Resampling resampling;
};

// The filter is symmetric, so a mirrored input is a mirrored output.
AF_INLINE ResizeInput read_forwards(const Image& in, Resampling resampling) {
  if (in.stride_x >= 0) return {in, resampling};
  resampling.x = Axis{resampling.size.width - 1, -1}.then(resampling.x);
  return {in.view({{in.size.width - 1, -1}, {}, in.size}), resampling};
}

AF_DECLARE_SIMD(cpu::Kernel resample_rows)

cuda::Kernel resample_cuda_kernel(const PackedPass& pass);

}  // namespace augfuse
