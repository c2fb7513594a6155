// Each quad reads its neighbours straight from the input, by way of the cache.
#include "cuda/quad_load.cuh"
#include "cuda/quad_store.cuh"
#include "kernels/effects/effects.h"

namespace augfuse {
namespace cuda {

// The quad that lies so far from another. edge(position, extent) brings it into the image.
template <int C, class Edge>
AF_INLINE void read_beside(const Image& in, Quad quad, int dx, int dy, int channel,
                           float (&values)[C][kQuad], Edge edge) {
  const int x = quad.x + dx;
  read_columns(in, edge(quad.y + dy, in.size.height), x, x >= 0 && x + kQuad <= in.size.width,
               channel, values, [&](int i) { return edge(x + i, in.size.width); });
}

// C channels at a time: RGB in one go, and any other count one by one.
template <int C>
struct SumBody : QuadBody {
  static constexpr int kRegisters = 96;

  AF_INLINE static void run(const Block& block, Shared&) {
    each_quad(block, square_of(block), [](const Block& block, Quad quad) {
      AF_KEEP_LOOP
      for (int channel = 0; channel < channels_of<C>(block.pass); channel += C) {
        float sums[C][kQuad] = {};
        add_up(block.afresh(), quad, channel, sums);
        store_values(block.afresh(), quad, channel, sums);
      }
    });
  }

 private:
  AF_INLINE static void add_up(const Block& block, Quad quad, int channel,
                               float (&sums)[C][kQuad]) {
    const Effect& effect = block.pass.effect;
    const float* numbers = numbers_of(block.pass, block.launch.tables);
    const Image in = read_record(&block.pass.in);
    const bool is_disc = effect.kind == Effect::Kind::kDisc;
    // A row of a disc is a run of taps, and a weighted tap a run of one.
    AF_KEEP_LOOP
    for (int run = 0; run < (is_disc ? 2 * effect.radius + 1 : effect.count); ++run) {
      const int dy = is_disc ? run - effect.radius : int(read<float>(numbers + 3 * run + 1));
      const int last = int(read<float>(numbers + (is_disc ? (dy < 0 ? -dy : dy) : 3 * run)));
      const float weight = is_disc ? 1 : read<float>(numbers + 3 * run + 2);
      AF_KEEP_LOOP
      for (int dx = is_disc ? -last : last; dx <= last; ++dx) {
        float values[C][kQuad];
        read_beside(in, quad, dx, dy, channel, values,
                    [](int at, int extent) { return mirrored(at, extent); });
        each_value(sums, [&](int c, int i) { return sums[c][i] + weight * values[c][i]; });
      }
    }
    const float share = is_disc ? quotient(1.0f, float(effect.count)) : 1;
    each_value(sums, [&](int c, int i) { return share * sums[c][i]; });
  }
};

// The median is the greatest key that more than half of the square reach.
struct MedianBody : QuadBody {
  static constexpr int kRegisters = 96;

  AF_INLINE static void run(const Block& block, Shared&) {
    each_quad(block, square_of(block), [](const Block& block, Quad quad) {
      AF_KEEP_LOOP
      for (int channel = 0; channel < block.pass.in.channels; ++channel) {
        float values[1][kQuad];
        search(block.afresh().pass, quad, channel, values);
        store_values(block.afresh(), quad, channel, values);
      }
    });
  }

 private:
  AF_INLINE static void search(const PackedPass& pass, Quad quad, int channel,
                               float (&values)[1][kQuad]) {
    const Image in = read_record(&pass.in);
    const Ranking ranking{in.type};
    const int radius = pass.effect.radius, side = 2 * radius + 1;
    uint32_t medians[kQuad] = {};
    AF_KEEP_LOOP
    for (uint32_t bit = 1u << (ranking.bits() - 1); bit; bit /= 2) {
      int reaching[kQuad] = {};
      AF_KEEP_LOOP
      for (int dy = -radius; dy <= radius; ++dy) {
        AF_KEEP_LOOP
        for (int dx = -radius; dx <= radius; ++dx) {
          read_beside(in, quad, dx, dy, channel, values,
                      [](int at, int extent) { return clamped(at, extent); });
          AF_UNROLL
          for (int i = 0; i < kQuad; ++i)
            reaching[i] += ranking.key_of(values[0][i]) >= (medians[i] | bit);
        }
      }
      AF_UNROLL
      for (int i = 0; i < kQuad; ++i) medians[i] |= reaching[i] > side * side / 2 ? bit : 0;
    }
    each_value(values, [&](int, int i) { return ranking.value_of<float>(medians[i]); });
  }
};

}  // namespace cuda

cuda::Kernel sum_cuda_kernel(const PackedPass& pass) {
  return pass.in.channels == 3 ? cuda::kernel_of<cuda::SumBody<3>>()
                               : cuda::kernel_of<cuda::SumBody<1>>();
}

cuda::Kernel median_cuda_kernel() { return cuda::kernel_of<cuda::MedianBody>(); }

}  // namespace augfuse
