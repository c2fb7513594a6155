// Each thread takes 16-byte chunks of a run, cut where the output is aligned.
#include "cuda/quad_store.cuh"
#include "kernels/pointwise/pointwise.h"

namespace augfuse {
namespace cuda {

template <class T>
struct PointwiseBody {
  static constexpr int kRegisters = 64;
  static constexpr int kChunk = 16 / sizeof(T);
  static constexpr int kChunksPerThread = sizeof(T) == 4 ? 16 : 8,
                       kChunksPerBlock = kChunksPerThread * kBlockThreads;
  static constexpr bool kUsesTable = sizeof(T) == 1;
  using Chunk = Wide<Storage<T>, kChunk>;

  using Table = SharedArray<uint8_t, 256>;
  using Shared = std::conditional_t<kUsesTable, Table, NoSharedMemory>;

  // A run that starts off a boundary touches one more.
  AF_INLINE static int64_t chunks_per_run(const Image& out, Runs runs) {
    const bool aligned = is_aligned<Chunk>(out.data) &&
                         (runs.rows == 1 || out.stride_y % kChunk == 0) &&
                         (runs.planes == 1 || out.stride_c % kChunk == 0);
    return divide_up(runs.length, kChunk) + !aligned;
  }

  static int64_t blocks(const PackedPass& pass) {
    const Runs runs = as_runs(pass);
    return divide_up(chunks_per_run(pass.out, runs) * runs.rows * runs.planes, kChunksPerBlock);
  }

  AF_INLINE static void run(const Block& block, Shared& shared) {
    const Runs runs = as_runs(block.pass);
    const bool copies = keeps_values(block.pass);
    if constexpr (kUsesTable) {
      if (!copies) block.phase([&](int thread) { fill_table(block, thread, shared); });
    }
    const int64_t first = int64_t{block.index} * kChunksPerBlock;
    const bool is_plain = runs.rows * runs.planes == 1 && is_aligned<Chunk>(block.pass.in.data) &&
                          is_aligned<Chunk>(block.pass.out.data);
    block.each_thread([&](int thread) {
      const int done = is_plain ? map_plain_chunks(block, shared, copies, runs, first + thread) : 0;
      if (done < kChunksPerBlock)
        map_any_chunks(block.afresh(), shared, copies, first + thread + done);
    });
  }

 private:
  // No operation of a run reads the position or the channel.
  template <int N>
  AF_INLINE static void transform(const Block& block, float (&values)[1][N]) {
    apply_pixel_ops<kValueOnly>({block.pass, block.launch.tables, 0, 0},
                                RegisterPixels<1, N>{values, 0});
  }

  AF_INLINE static void fill_table(const Block& block, int thread, Table& table) {
    float levels[1][2] = {{float(thread), float(thread + kBlockThreads)}};
    transform(block, levels);
    table.set(thread, static_cast<uint8_t>(encode<uint8_t>(levels[0][0])));
    table.set(thread + kBlockThreads, static_cast<uint8_t>(encode<uint8_t>(levels[0][1])));
  }

  template <int N>
  AF_INLINE static void map(const Block& block, const Shared& table, Chunk (&chunks)[N]) {
    const auto element = [&](int i) -> auto& { return chunks[i / kChunk].elements[i % kChunk]; };
    if constexpr (kUsesTable) {
      AF_UNROLL
      for (int i = 0; i < N * kChunk; ++i) element(i) = table[element(i)];
    } else {
      float values[1][N * kChunk];
      AF_UNROLL
      for (int i = 0; i < N * kChunk; ++i) values[0][i] = decode<T>(int32_t(element(i)));
      transform(block, values);
      AF_UNROLL
      for (int i = 0; i < N * kChunk; ++i) element(i) = Storage<T>(encode<T>(values[0][i]));
    }
  }

  // For one aligned run. Several loads are in flight at once, and share the operations' dispatch.
  // Returns how far it got.
  AF_INLINE static int map_plain_chunks(const Block& block, const Shared& shared, bool copies,
                                        Runs runs, int64_t index) {
    constexpr int kTogether = sizeof(T) == 4 ? 4 : 2;
    const Chunk* from = static_cast<const Chunk*>(block.pass.in.data) + index;
    Chunk* to = static_cast<Chunk*>(block.pass.out.data) + index;
    const int whole =
        static_cast<int>(lesser<int64_t>(runs.length / kChunk - index, kChunksPerBlock));
    int done = 0;
    AF_KEEP_LOOP
    for (; done + (kTogether - 1) * kBlockThreads < whole; done += kTogether * kBlockThreads) {
      Chunk chunks[kTogether];
      AF_UNROLL
      for (int i = 0; i < kTogether; ++i) chunks[i] = read<Chunk>(from + done + i * kBlockThreads);
      if (!copies) map(block, shared, chunks);
      AF_UNROLL
      for (int i = 0; i < kTogether; ++i) write(to + done + i * kBlockThreads, chunks[i]);
    }
    return done;
  }

  // Takes the thread's chunks from `index` to the end of the block.
  AF_INLINE static void map_any_chunks(const Block& block, const Shared& shared, bool copies,
                                       int64_t index) {
    const Runs runs = as_runs(block.pass);
    const int64_t per_run = chunks_per_run(block.pass.out, runs);
    const int64_t chunks = per_run * runs.rows * runs.planes;
    const int64_t end = lesser<int64_t>(chunks, (block.index + int64_t{1}) * kChunksPerBlock);
    AF_KEEP_LOOP
    for (; index < end; index += kBlockThreads) {
      const int run = per_run == chunks ? 0 : static_cast<int>(index / per_run);
      const int row = run % runs.rows, plane = run / runs.rows;
      const T* from = read_record(pinned(&block.pass.in)).at<T>(row, 0, plane);
      T* to = read_record(pinned(&block.pass.out)).at<T>(row, 0, plane);
      const int lead = reinterpret_cast<uintptr_t>(to) % sizeof(Chunk) / sizeof(T);
      const int64_t first = (index - run * per_run) * kChunk - lead;
      const bool is_full = first >= 0 && first + kChunk <= runs.length;
      const auto exists = [&](int i) { return first + i >= 0 && first + i < runs.length; };

      Chunk one[1] = {};
      Chunk& chunk = one[0];
      if (is_full && is_aligned<Chunk>(from + first)) {
        chunk = read<Chunk>(from + first);
      } else {
        AF_UNROLL
        for (int i = 0; i < kChunk; ++i) {
          if (is_full || exists(i)) chunk.elements[i] = read<Storage<T>>(from + (first + i));
        }
      }
      if (!copies) map(block, shared, one);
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
