// The kernels for Sampling::kMerge. They gather from the tiles, so each output is written once.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

AF_DECLARE_SIMD(cpu::Kernel merge_rows)

cuda::Kernel merge_cuda_kernel(const PackedPass& pass);

}  // namespace augfuse
