#include "cuda/quad_load.cuh"
#include "cuda/quad_store.cuh"
#include "kernels/merge/merge.h"

namespace augfuse {
namespace cuda {

// C channels at a time: RGB in one go, and any other count one by one.
template <int C>
struct MergeBody : QuadBody {
  static constexpr int kRegisters = C == 3 ? 96 : 72;

  AF_INLINE static void run(const Block& block, Shared&) {
    each_quad(block, square_of(block), [](const Block& block, Quad quad) {
      AF_KEEP_LOOP
      for (int channel = 0; channel < channels_of<C>(block.pass); channel += C) {
        float values[C][kQuad] = {};
        gather(block.afresh(), quad, channel, values);
        store_values(block.afresh(), quad, channel, values);
      }
    });
  }

 private:
  AF_INLINE static void gather(const Block& block, Quad quad, int channel,
                               float (&sums)[C][kQuad]) {
    const Merging& merging = block.pass.merging;
    const TileAxis across = merging.x, down = merging.y;
    const float* const weights = block.launch.tables.numbers + block.pass.table;
    const int first = across.first_over(quad.x), last = across.last_over(quad.x + quad.pixels - 1);
    float totals[kQuad] = {};
    AF_KEEP_LOOP
    for (int row = down.first_over(quad.y), end = down.last_over(quad.y); row <= end; ++row) {
      const int y = quad.y - down.origin(row);
      AF_KEEP_LOOP
      for (int column = first; column <= last; ++column) {
        const int x = quad.x - across.origin(column);
        Image tile = read_record(pinned(&block.pass.in));
        tile.data = static_cast<char*>(tile.data) +
                    merging.offset_of(row, column) * block.pass.element_size;
        float values[C][kQuad];
        read_columns(tile, y, x, x >= 0 && x + kQuad <= across.size, channel, values,
                     [&](int i) { return lesser(greater(x + i, 0), across.size - 1); });
        AF_UNROLL
        for (int i = 0; i < kQuad; ++i) {
          if (x + i < 0 || x + i >= across.size) continue;
          const float weight = Merging::weight(weights[x + i], weights[across.size + y]);
          totals[i] += weight;
          AF_UNROLL
          for (int c = 0; c < C; ++c) sums[c][i] += weight * values[c][i];
        }
      }
    }
    if (!merging.divides) return;
    each_value(sums, [&](int c, int i) { return quotient(sums[c][i], totals[i]); });
  }
};

}  // namespace cuda

cuda::Kernel merge_cuda_kernel(const PackedPass& pass) {
  return pass.in.channels == 3 ? cuda::kernel_of<cuda::MergeBody<3>>()
                               : cuda::kernel_of<cuda::MergeBody<1>>();
}

}  // namespace augfuse
