// The one __global__ function. A kernel is a `Body` with
//   static int64_t blocks(const PackedPass&)     how many blocks a pass needs
//   struct Shared                         its shared memory; if empty, there is no first phase
//   static void prepare(Thread, Shared&)  the phase before the barrier
//   static void run(Thread, Shared&)      the phase after it
// Bodies are plain functions of block and thread index, so a host compiler can build them too: it
// then calls `host::run` and `host::note_write`, which the tests supply.
#pragma once

#include <functional>
#include <span>

#include "cuda/launch.h"
#include "cuda/runtime.h"

namespace augfuse::cuda {

inline constexpr int kBlockThreads = 256;

struct Thread {
  const Launch& launch;
  const PackedPass& pass;
  int block;  // within the pass
  int index;  // within the block
};

AF_INLINE Thread locate(const Launch& launch, int block, int index) {
  if (const int each = launch.blocks_per_pass) {
    return {launch, launch.passes[block / each], block % each, index};
  }
  int low = 0, high = launch.pass_count;
  while (high - low > 1) {
    const int middle = low + (high - low) / 2;
    if (launch.first_blocks[middle] <= block) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return {launch, launch.passes[low], block - launch.first_blocks[low], index};
}

// N elements that one instruction loads or stores.
template <class T, int N>
struct alignas(sizeof(T) * N) Wide {
  T elements[N];
};

template <class Word>
AF_INLINE bool is_aligned(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % sizeof(Word) == 0;
}

namespace host {
using Phase = std::function<void(int block, int thread, void* shared)>;
void run(int blocks, size_t shared_bytes, std::span<const Phase> phases);
void note_write(const void* address, size_t bytes);
}  // namespace host

#ifdef __CUDA_ARCH__
// The built-in type that moves a Word whole.
template <class Word>
using Carrier = std::conditional_t<sizeof(Word) == 16, uint4,
                                   std::conditional_t<sizeof(Word) == 8, uint2, Storage<Word>>>;
#endif

// Kernels never write what they read, so loads may use the read-only cache.
template <class Word>
AF_INLINE Word read(const void* address) {
#ifdef __CUDA_ARCH__
  return bit_cast<Word>(__ldg(static_cast<const Carrier<Word>*>(address)));
#else
  return *static_cast<const Word*>(address);
#endif
}

template <class Word>
AF_INLINE void write(void* address, const Word& value) {
#if defined(__CUDA_ARCH__)
  __stwb(static_cast<Carrier<Word>*>(address), bit_cast<Carrier<Word>>(value));
#else
#ifndef __CUDACC__
  host::note_write(address, sizeof value);
#endif
  *static_cast<Word*>(address) = value;
#endif
}

template <class T>
AF_INLINE float read_pixel(const T* address) {
  return decode<T>(static_cast<int32_t>(read<Storage<T>>(address)));
}

template <class Body>
inline constexpr bool kHasBarrier = !std::is_empty_v<typename Body::Shared>;

#ifdef __CUDACC__
// Asking for two blocks per multiprocessor stops ptxas from spilling to fit more.
template <class Body>
__global__ void __launch_bounds__(kBlockThreads, 2) entry(const __grid_constant__ Launch launch) {
  __shared__ typename Body::Shared shared;
  const Thread thread = locate(launch, blockIdx.x, threadIdx.x);
  if constexpr (kHasBarrier<Body>) {
    Body::prepare(thread, shared);
    __syncthreads();
  }
  Body::run(thread, shared);
}

template <class Body>
void start(const Launch& launch, void* stream) {
  entry<Body><<<launch.blocks, kBlockThreads, 0, static_cast<cudaStream_t>(stream)>>>(launch);
  check_launch();
}
#else
template <class Body>
void start(const Launch& launch, void*) {
  using Shared = typename Body::Shared;
  const host::Phase phases[] = {
      [&](int block, int thread, void* shared) {
        if constexpr (kHasBarrier<Body>) {
          Body::prepare(locate(launch, block, thread), *static_cast<Shared*>(shared));
        }
      },
      [&](int block, int thread, void* shared) {
        Body::run(locate(launch, block, thread), *static_cast<Shared*>(shared));
      }};
  host::run(launch.blocks, sizeof(Shared), std::span(phases).subspan(kHasBarrier<Body> ? 0 : 1));
}
#endif

template <class Body>
Kernel kernel_of() {
  return {Body::blocks, start<Body>};
}

}  // namespace augfuse::cuda
