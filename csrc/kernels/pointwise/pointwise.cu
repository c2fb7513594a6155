// Each thread takes 16-byte chunks of a run, cut where the output is aligned.
#include "cuda/quad.cuh"
#include "kernels/pointwise/pointwise.h"

namespace augfuse {
namespace cuda {

template <class T>
struct PointwiseBody {
  static constexpr int kChunk = 16 / sizeof(T);
  static constexpr int kChunksPerThread = 4;
  static constexpr bool kUsesTable = sizeof(T) == 1;
  using Chunk = Wide<Storage<T>, kChunk>;

  struct Table {
    uint8_t levels[kBlockThreads];
  };
  using Shared = std::conditional_t<kUsesTable, Table, QuadBody::Shared>;

  // A run that starts off a boundary touches one more.
  AF_INLINE static int64_t chunks_per_run(const Image& out, Runs runs) {
    const bool aligned = is_aligned<Chunk>(out.data) &&
                         (runs.rows == 1 || out.stride_y % kChunk == 0) &&
                         (runs.planes == 1 || out.stride_c % kChunk == 0);
    return divide_up(runs.length, kChunk) + !aligned;
  }

  static int64_t blocks(const PackedPass& pass) {
    const Runs runs = as_runs(pass);
    return divide_up(chunks_per_run(pass.out, runs) * runs.rows * runs.planes,
                     kChunksPerThread * kBlockThreads);
  }

  // No operation of a run reads the position or the channel.
  template <int N>
  AF_INLINE static void transform(const Thread& thread, float (&values)[1][N]) {
    apply_pixel_ops(thread.pass, thread.launch.tables, RegisterPixels<1, N>{values, 0, 0, 0});
  }

  AF_INLINE static void prepare(const Thread& thread, Table& table) {
    float level[1][1] = {{static_cast<float>(thread.index)}};
    transform(thread, level);
    table.levels[thread.index] = static_cast<uint8_t>(encode<uint8_t>(level[0][0]));
  }

  AF_INLINE static void map(const Thread& thread, const Shared& shared, Chunk& chunk) {
    if constexpr (kUsesTable) {
      AF_UNROLL
      for (int i = 0; i < kChunk; ++i) chunk.elements[i] = shared.levels[chunk.elements[i]];
    } else {
      float values[1][kChunk];
      AF_UNROLL
      for (int i = 0; i < kChunk; ++i) values[0][i] = decode<T>(int32_t(chunk.elements[i]));
      transform(thread, values);
      AF_UNROLL
      for (int i = 0; i < kChunk; ++i) chunk.elements[i] = Storage<T>(encode<T>(values[0][i]));
    }
  }

  AF_INLINE static void run(const Thread& thread, const Shared& shared) {
    const Image in = thread.pass.in, out = thread.pass.out;
    const Runs runs = as_runs(thread.pass);
    const bool copies = keeps_values(thread.pass);
    const int64_t per_run = chunks_per_run(out, runs);
    const int64_t chunks = per_run * runs.rows * runs.planes;
    int64_t index = int64_t{thread.block} * kChunksPerThread * kBlockThreads + thread.index;
    const int64_t end = lesser<int64_t>(chunks, index + kChunksPerThread * kBlockThreads);

    for (; index < end; index += kBlockThreads) {
      const int run = per_run == chunks ? 0 : static_cast<int>(index / per_run);
      const int row = run % runs.rows, plane = run / runs.rows;
      const T* from = in.at<T>(row, 0, plane);
      T* to = out.at<T>(row, 0, plane);
      const int lead = reinterpret_cast<uintptr_t>(to) % sizeof(Chunk) / sizeof(T);
      const int64_t first = (index - run * per_run) * kChunk - lead;
      const bool is_full = first >= 0 && first + kChunk <= runs.length;
      const auto exists = [&](int i) { return first + i >= 0 && first + i < runs.length; };

      Chunk chunk{};
      if (is_full && is_aligned<Chunk>(from + first)) {
        chunk = read<Chunk>(from + first);
      } else {
        AF_UNROLL
        for (int i = 0; i < kChunk; ++i) {
          if (is_full || exists(i)) chunk.elements[i] = read<Storage<T>>(from + (first + i));
        }
      }
      if (!copies) map(thread, shared, chunk);
      if (is_full) {
        write(to + first, chunk);
      } else {
        AF_UNROLL
        for (int i = 0; i < kChunk; ++i) {
          if (exists(i)) write(to + (first + i), chunk.elements[i]);
        }
      }
    }
  }
};

}  // namespace cuda

cuda::Kernel pointwise_cuda_kernel(const PackedPass& pass) {
  cuda::Kernel kernel{};
  with_pixel_type(pass.in.type, [&](auto pixel) {
    kernel = cuda::kernel_of<cuda::PointwiseBody<decltype(pixel)>>();
  });
  return kernel;
}

}  // namespace augfuse
