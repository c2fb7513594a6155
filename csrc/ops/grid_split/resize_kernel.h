// The kernels for antialiased resizing.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

AF_DECLARE_SIMD(cpu::Kernel resize_rows)

cuda::Kernel resize_cuda_kernel(const Job& job);

}  // namespace augfuse
