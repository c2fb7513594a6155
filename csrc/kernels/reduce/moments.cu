#include "cuda/quad_load.cuh"
#include "kernels/reduce/moments.h"

namespace augfuse {
namespace cuda {

struct TallySlicesBody {
  static constexpr int kRegisters = 64;
  using Shared = SharedArray<Moments, kBlockThreads>;

  static int64_t blocks(const PackedPass& pass) { return pass.parts; }

  AF_INLINE static void run(const Block& block, Shared& shared) {
    block.phase([&](int thread) {
      Image slice = read_record(&block.pass.in);
      slice.data = static_cast<char*>(slice.data) +
                   block.index * block.pass.slices.stride * block.pass.element_size;
      Moments own = Moments::of_nothing();
      AF_KEEP_LOOP
      for (int y = thread / kWarpThreads; y < slice.size.height;
           y += kBlockThreads / kWarpThreads) {
        AF_KEEP_LOOP
        for (int x = thread % kWarpThreads; x < slice.size.width; x += kWarpThreads) {
          float value[1];
          read_one(slice, y, x, value);
          const double wide = value[0];
          if (is_finite(value[0])) own.add({1, wide, wide * wide, value[0], value[0]});
        }
      }
      shared.set(thread, own);
    });
    block.each_thread([&](int thread) {
      if (thread) return;
      Moments all = Moments::of_nothing();
      AF_KEEP_LOOP
      for (int i = 0; i < kBlockThreads; ++i) all.add(shared[i]);
      Moments* const to = moments_of_slices(block.pass) + block.index;
      write(&to->count, all.count), write(&to->sum, all.sum), write(&to->squares, all.squares);
      write(&to->least, all.least), write(&to->most, all.most);
    });
  }
};

struct JoinMomentsBody {
  static constexpr int kRegisters = 128;
  using Shared = NoSharedMemory;

  static int64_t blocks(const PackedPass&) { return 1; }

  AF_INLINE static void run(const Block& block, Shared&) {
    block.each_thread([&](int thread) {
      if (thread) return;
      join_moments(block.pass,
                   [&](int i, float number) { write(block.pass.measured + i, number); });
    });
  }
};

}  // namespace cuda

cuda::Kernel tally_slices_cuda_kernel() { return cuda::kernel_of<cuda::TallySlicesBody>(); }
cuda::Kernel join_moments_cuda_kernel() { return cuda::kernel_of<cuda::JoinMomentsBody>(); }

}  // namespace augfuse
