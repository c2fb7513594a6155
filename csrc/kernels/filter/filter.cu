// A block filters the input rows under its square across, into shared memory, and then down. A
// tall filter takes several strips of rows, so any radius works.
#include "cuda/quad.cuh"
#include "kernels/filter/filter.h"

namespace augfuse {
namespace cuda {

// C channels at a time: RGB in one go, and any other count one by one.
template <int C>
struct ConvolveBody : QuadBody {
  static constexpr int kStripRows = 40;  // enough for nine taps
  static constexpr int kRegisters = C == 3 ? 72 : 64;
  using Four = Wide<float, kQuad>;

  struct Shared {
    SharedArray<Four, C * kStripRows * kQuadsAcross> strip;
    SharedArray<Four, C * kSquareSide * kQuadsAcross> totals;  // from one strip to the next
  };
  // Input rows, counted from the first that the square reads.
  struct Strip {
    int top, bottom;
    bool is_last;
  };

  AF_INLINE static void run(const Block& block, Shared& shared) {
    const Square square = square_of(block);
    const int rows = square.size.height + 2 * block.pass.convolution.radius_y;
    for (int channel = 0; channel < (C == 1 ? block.pass.in.channels : C); channel += C) {
      AF_KEEP_LOOP
      for (int top = 0; top < rows; top += kStripRows) {
        const Strip strip{top, lesser(top + kStripRows, rows), top + kStripRows >= rows};
        block.phase([&](int thread) {
          const int x = thread % kQuadsAcross * kQuad;
          if (x >= square.size.width) return;
          AF_KEEP_LOOP
          for (int row = thread / kQuadsAcross; top + row < strip.bottom; row += kRowsPerRound) {
            filter_across(block.afresh(), square.left + x, square.top + top + row, channel,
                          row * kQuadsAcross + x / kQuad, shared);
          }
        });
        each_quad(block, square, [&](const Block& block, Quad quad) {
          float values[C][kQuad];
          filter_down(block, strip, quad.y - square.top, (quad.x - square.left) / kQuad, shared,
                      values);
          if (!strip.is_last) return;
          if (block.pass.convolution.sharpens) sharpen(block.afresh().pass, quad, channel, values);
          finish(block.afresh(), quad, channel, values);
        });
        block.barrier();
      }
    }
  }

 private:
  // The input comes four columns at a time, and meets the quad's outputs through seven weights.
  AF_INLINE static void filter_across(const Block& block, int left, int row, int channel, int slot,
                                      Shared& shared) {
    const PackedPass& pass = block.pass;
    const Image in = read_record(&pass.in);
    const int radius = pass.convolution.radius_x;
    const int y =
        mirrored(pass.resampling.y.first + row - pass.convolution.radius_y, in.size.height);
    const float* weight =
        block.launch.tables.numbers + pass.table + pass.convolution.centre_x - radius;
    Four sums[C] = {};
    const int begin = pass.resampling.x.first + left - radius, end = begin + kQuad + 2 * radius;
    AF_KEEP_LOOP
    for (int x = begin; x < end; x += kQuad, weight += kQuad) {
      float values[C][kQuad];
      read_columns(in, y, x, x >= 0 && x + kQuad <= in.size.width, channel, values,
                   [&](int i) { return mirrored(x + i, in.size.width); });
      AF_UNROLL
      for (int shift = 1 - kQuad; shift < kQuad; ++shift) {
        const float share = read<float>(weight + shift);
        if (share == 0) continue;  // past the filter, where NaN must not reach
        AF_UNROLL
        for (int n = 0; n < C * kQuad; ++n) {
          const int c = n / kQuad, i = n % kQuad;
          if (i + shift >= 0 && i + shift < kQuad)
            sums[c].elements[i] += share * values[c][i + shift];
        }
      }
    }
    AF_UNROLL
    for (int c = 0; c < C; ++c) shared.strip.set(c * kStripRows * kQuadsAcross + slot, sums[c]);
  }

  // Gives the sums over this strip and those before it.
  AF_INLINE static void filter_down(const Block& block, Strip strip, int row, int column,
                                    Shared& shared, float (&values)[C][kQuad]) {
    const PackedPass& pass = block.pass;
    const int radius = pass.convolution.radius_y;
    const float* weights =
        block.launch.tables.numbers + pass.table + pass.convolution.centre_y - radius;
    const auto total_of = [&](int c) { return (c * kSquareSide + row) * kQuadsAcross + column; };
    Four sums[C] = {};
    if (strip.top) {
      AF_UNROLL
      for (int c = 0; c < C; ++c) sums[c] = shared.totals[total_of(c)];
    }
    const int end = lesser(row + 2 * radius + 1, strip.bottom);
    AF_KEEP_LOOP
    for (int y = greater(row, strip.top); y < end; ++y) {
      const float weight = read<float>(weights + (y - row));
      AF_UNROLL
      for (int c = 0; c < C; ++c) {
        const Four four = shared.strip[(c * kStripRows + y - strip.top) * kQuadsAcross + column];
        AF_UNROLL
        for (int i = 0; i < kQuad; ++i) sums[c].elements[i] += weight * four.elements[i];
      }
    }
    if (!strip.is_last) {
      AF_UNROLL
      for (int c = 0; c < C; ++c) shared.totals.set(total_of(c), sums[c]);
    }
    each_value(values, [&](int c, int i) { return sums[c].elements[i]; });
  }

  AF_INLINE static void sharpen(const PackedPass& pass, Quad quad, int channel,
                                float (&values)[C][kQuad]) {
    const Quad source{pass.resampling.x.first + quad.x, pass.resampling.y.first + quad.y,
                      quad.pixels};
    float own[C][kQuad];
    read_quad(read_record(&pass.in), source, channel, own);
    each_value(values, [&](int c, int i) {
      return sharpened(pass, values[c][i], own[c][i], source.x + i, source.y);
    });
  }
};

}  // namespace cuda

cuda::Kernel convolve_cuda_kernel(const PackedPass& pass) {
  return pass.in.channels == 3 ? cuda::kernel_of<cuda::ConvolveBody<3>>()
                               : cuda::kernel_of<cuda::ConvolveBody<1>>();
}

}  // namespace augfuse
