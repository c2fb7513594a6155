// The kernels that map each output pixel through a pass's maps and sample the input once.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

AF_DECLARE_SIMD(cpu::Kernel warp_rows)

cuda::Kernel warp_cuda_kernel(const PackedPass& pass, const Tables& tables);
cuda::Kernel cubic_cuda_kernel(const PackedPass& pass);
cuda::Kernel canvas_cuda_kernel(const PackedPass& pass, const Tables& tables);

}  // namespace augfuse
