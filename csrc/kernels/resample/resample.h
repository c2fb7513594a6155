// The kernels for antialiased resizing.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

AF_DECLARE_SIMD(cpu::Kernel resample_rows)

cuda::Kernel resample_cuda_kernel(const PackedPass& pass);

}  // namespace augfuse
