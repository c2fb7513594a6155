// The kernels for passes whose output pixel comes from the same input pixel.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

AF_DECLARE_SIMD(cpu::Kernel pointwise_rows)

// Only for passes that `as_runs` accepts and that keep their type. Others go to the warp kernel.
cuda::Kernel pointwise_cuda_kernel(const PackedPass& pass);  // for flat runs of one type
cuda::Kernel strided_cuda_kernel(const PackedPass& pass);

}  // namespace augfuse
