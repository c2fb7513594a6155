// The kernels that sample a volume: Sampling::kTrilinear, kVote and kSeparable.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

template <class Record>
AF_INLINE const Record& record_of(const PackedPass& pass, const Tables& tables) {
  return *reinterpret_cast<const Record*>(tables.numbers + pass.table);
}

AF_DECLARE_SIMD(cpu::Kernel trilinear_rows, vote_rows, separable_rows)

cuda::Kernel trilinear_cuda_kernel();
cuda::Kernel vote_cuda_kernel(const PackedPass& pass);
cuda::Kernel separable_cuda_kernel();

}  // namespace augfuse
