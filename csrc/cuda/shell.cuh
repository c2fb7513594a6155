// The one __global__ function. A kernel is a `Body` with
//   static int64_t blocks(const PackedPass&)   how many blocks a pass needs
//   struct Shared                              its shared memory, made of `SharedArray`s
//   static constexpr int kRegisters            the most that a thread may use
//   static void run(const Block&, Shared&)     the work of a whole block
// `run` is the same for every thread, and hands them their own work in phases. So a host compiler
// can build it too, and then runs the threads of a phase one after another.
#pragma once

#include <functional>

#include "cuda/launch.h"
#include "cuda/memory.cuh"
#include "cuda/runtime.h"

namespace augfuse::cuda {

inline constexpr int kBlockThreads = 128;
inline constexpr int kWarpThreads = 32;

namespace host {
void run(int blocks, size_t shared_bytes, const std::function<void(int block, void* shared)>& body);
void each_thread(const std::function<void(int thread)>& work);
void barrier();
}  // namespace host

// Returns `value`, but keeps what is computed from it here. The compiler would otherwise move the
// work of every branch out of a loop, where its results take more registers than there are.
template <class T>
AF_INLINE T pinned(T value) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_pointer_v<T>) {
    asm volatile("" : "+l"(value));
    __builtin_assume(__isGlobal(value));
  } else if constexpr (std::is_integral_v<T>) {
    asm volatile("" : "+r"(value));
  } else {
    asm volatile("" : "+f"(value));
  }
#endif
  return value;
}

struct Block {
  const Launch& launch;
  const PackedPass& pass;
  int index;  // within the pass

  AF_INLINE Block afresh() const { return {launch, *pinned(&pass), index}; }

  // Calls work(thread) in every thread.
  template <class Work>
  AF_INLINE void each_thread([[maybe_unused]] Work work) const {
#if defined(__CUDA_ARCH__)
    int thread;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));  // pinned
    __builtin_assume(thread >= 0 && thread < kBlockThreads);
    work(thread);
#elif !defined(__CUDACC__)
    host::each_thread(work);
#endif
  }

  // The same, and then waits for them all.
  template <class Work>
  AF_INLINE void phase(Work work) const {
    each_thread(work);
    barrier();
  }

  AF_INLINE void barrier() const {
#if defined(__CUDA_ARCH__)
    __syncthreads();
#elif !defined(__CUDACC__)
    host::barrier();
#endif
  }
};

struct NoSharedMemory {};

// If the passes need equally many blocks, each has a row of the grid.
AF_INLINE Block locate(const Launch& launch, int block, int row) {
  if (!launch.blocks_per_pass) {
    row = 0;
    for (int high = launch.pass_count; high - row > 1;) {
      const int middle = row + (high - row) / 2;
      if (launch.first_blocks[middle] <= block) {
        row = middle;
      } else {
        high = middle;
      }
    }
    block -= launch.first_blocks[row];
  }
  return {launch, launch.passes[row], block};
}

#ifdef __CUDACC__
// A multiprocessor has 65,536 registers. With 64 for each thread, an H100 is half occupied. The
// kernels are fitted to its compiler; for the others they get a little room rather than spill.
#if __CUDA_ARCH__ == 900
inline constexpr int kSpareRegisters = 0;
#else
inline constexpr int kSpareRegisters = 16;
#endif

template <class Body>
__global__ void __launch_bounds__(kBlockThreads,
                                  65536 / kBlockThreads / (Body::kRegisters + kSpareRegisters))
    entry(const __grid_constant__ Launch launch) {
  __shared__ typename Body::Shared shared;
  Body::run(locate(launch, blockIdx.x, blockIdx.y), shared);
}

template <class Body>
void start(const Launch& launch, void* stream) {
  const dim3 grid(launch.blocks_per_row(), launch.blocks / launch.blocks_per_row());
  entry<Body><<<grid, kBlockThreads, 0, static_cast<cudaStream_t>(stream)>>>(launch);
  check_launch();
}
#else
template <class Body>
void start(const Launch& launch, void*) {
  using Shared = typename Body::Shared;
  host::run(launch.blocks, sizeof(Shared), [&](int block, void* shared) {
    const int each = launch.blocks_per_row();
    Body::run(locate(launch, block % each, block / each), *static_cast<Shared*>(shared));
  });
}
#endif

template <class Body>
Kernel kernel_of() {
  return {Body::blocks, start<Body>};
}

}  // namespace augfuse::cuda
