#include "cuda/quad_load.cuh"
#include "cuda/quad_store.cuh"
#include "kernels/effects/clahe.h"

namespace augfuse {
namespace cuda {

// A block counts one tile, and one of its threads makes the table.
template <int C>
struct TileTableBody {
  static constexpr int kRegisters = 64;
  using Shared = SharedArray<int, kByteLevels>;

  static int64_t blocks(const PackedPass& pass) { return pass.parts; }

  AF_INLINE static void run(const Block& block, Shared& counts) {
    const TileGrid grid(block.pass);
    block.phase([&](int thread) {
      for (int level = thread; level < kByteLevels; level += kBlockThreads) counts.set(level, 0);
    });
    block.phase([&](int thread) {
      const Image in = read_record(&block.pass.in);
      const Rect rect = grid.rect_of(block.index);
      AF_KEEP_LOOP
      for (int y = rect.top + thread / kWarpThreads; y < rect.bottom;
           y += kBlockThreads / kWarpThreads) {
        AF_KEEP_LOOP
        for (int x = rect.left + thread % kWarpThreads; x < rect.right; x += kWarpThreads) {
          float values[C];
          read_one(in, mirrored(y, in.size.height), mirrored(x, in.size.width), values);
          counts.add_atomically(level_of(lightness_of(values, block.pass.measurement.levels)), 1);
        }
      }
    });
    block.each_thread([&](int thread) {
      if (thread) return;
      float* const table = block.pass.measured + int64_t{block.index} * kByteLevels;
      grid.equalize(
          block.pass.measurement.clip_limit, [&](int level) { return counts[level]; },
          [=](int level, float value) { write(table + level, value); });
    });
  }
};

template <int C>
struct ClaheBody : QuadBody {
  static constexpr int kRegisters = 128;

  AF_INLINE static void run(const Block& block, Shared&) {
    const TileGrid grid(block.pass);
    each_quad(block, square_of(block), [&](const Block& block, Quad quad) {
      float values[C][kQuad];
      read_quad(read_record(&block.pass.in), quad, 0, values);
      AF_UNROLL
      for (int i = 0; i < kQuad; ++i) {
        float pixel[C];
        AF_UNROLL
        for (int c = 0; c < C; ++c) pixel[c] = values[c][i];
        equalize_pixel(block.pass, grid, float(quad.x + i), float(quad.y), pixel);
        AF_UNROLL
        for (int c = 0; c < C; ++c) values[c][i] = pixel[c];
      }
      store_values(block.afresh(), quad, 0, values);
    });
  }
};

}  // namespace cuda

cuda::Kernel tile_cuda_kernel(const PackedPass& pass) {
  return pass.in.channels == 3 ? cuda::kernel_of<cuda::TileTableBody<3>>()
                               : cuda::kernel_of<cuda::TileTableBody<1>>();
}

cuda::Kernel clahe_cuda_kernel(const PackedPass& pass) {
  return pass.in.channels == 3 ? cuda::kernel_of<cuda::ClaheBody<3>>()
                               : cuda::kernel_of<cuda::ClaheBody<1>>();
}

}  // namespace augfuse
