// The kernels for jobs whose output pixel comes from the same input pixel: tone steps and copies.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

AF_DECLARE_SIMD(cpu::Kernel tone_rows)

// Only for jobs that `as_runs` accepts and that keep their type. Others go to the warp kernel.
cuda::Kernel tone_cuda_kernel(const Job& job);

}  // namespace augfuse
