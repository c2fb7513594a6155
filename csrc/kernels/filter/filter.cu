// A block filters the input rows under its square across, into shared memory, and then down. A
// tall filter takes several strips of rows, so any radius works.
#include "cuda/quad_load.cuh"
#include "cuda/quad_store.cuh"
#include "kernels/filter/filter.h"

namespace augfuse {
namespace cuda {

// Reads one row four columns at a time, and mirrors those beyond its ends. It takes C channels: RGB
// in one go, and any other count one by one.
template <int kChannels>
struct AnyRow {
  static constexpr int C = kChannels;
  static constexpr float kWeightGain = 1, kSumGain = 1;
  const Image in;
  const int y, channel;

  AF_INLINE void read_four(int x, float (&values)[C][kQuad]) const {
    read_columns(in, y, x, x >= 0 && x + kQuad <= in.size.width, channel, values,
                 [&](int i) { return mirrored(x + i, in.size.width); });
  }
};

// The same for packed RGB bytes, as `Bytes::tiny` gives them. The two gains undo its scale.
struct RgbBytesRow {
  static constexpr int C = 3;
  static constexpr float kWeightGain = 0x1p50f, kSumGain = 0x1p99f;
  const Words words;
  const int origin, stride, width;

  AF_INLINE RgbBytesRow(const Image& in, int y, int)
      : words(in.data),
        origin(words.lead + y * static_cast<int>(in.stride_y)),
        stride(static_cast<int>(in.stride_x)),
        width(in.size.width) {}

  AF_INLINE void read_four(int x, float (&values)[C][kQuad]) const {
    if (x < 0 || x + kQuad > width) {
      AF_UNROLL
      for (int i = 0; i < kQuad; ++i) {
        const Bytes<1> pixel(words, origin + mirrored(x + i, width) * stride, 3);
        AF_UNROLL
        for (int c = 0; c < C; ++c) values[c][i] = pixel.tiny(c);
      }
    } else if (stride > 0) {
      const Bytes<3> bytes(words, origin + 3 * x, 3 * kQuad);
      each_value(values, [&](int c, int i) { return bytes.tiny(3 * i + c); });
    } else {
      const Bytes<3> bytes(words, origin - 3 * (x + kQuad - 1), 3 * kQuad);
      each_value(values, [&](int c, int i) { return bytes.tiny(3 * (kQuad - 1 - i) + c); });
    }
  }
};

template <class Row>
struct ConvolveBody : QuadBody {
  static constexpr int C = Row::C;
  static constexpr int kStripRows = 40;  // enough for nine taps
  static constexpr int kRegisters = std::is_same_v<Row, AnyRow<3>> ? 96 : 72;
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
    for (int channel = 0; channel < channels_of<C>(block.pass); channel += C) {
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
  // Four taps at a time slide the quad across eight columns. The count of taps is odd.
  AF_INLINE static void filter_across(const Block& block, int left, int y, int channel, int slot,
                                      Shared& shared) {
    const PackedPass& pass = block.pass;
    const Image in = read_record(&pass.in);
    const int radius = pass.convolution.radius_x;
    const int first_row = pass.resampling.y.first - pass.convolution.radius_y;
    const Row row{in, mirrored(first_row + y, in.size.height), channel};
    const float* weights =
        block.launch.tables.numbers + pass.table + pass.convolution.centre_x - radius;
    int x = pass.resampling.x.first + left - radius;
    float near[C][kQuad] = {}, far[C][kQuad] = {}, sums[C][kQuad] = {};
    const auto add_tap = [&](int tap) {
      const float weight = Row::kWeightGain * read<float>(weights + tap);
      each_value(sums, [&](int c, int i) {
        const int column = (i + tap) % kQuad;
        return sums[c][i] + weight * (i + tap < kQuad ? near[c][column] : far[c][column]);
      });
    };
    row.read_four(x, near);
    AF_KEEP_LOOP
    for (int taps = 2 * radius + 1;; taps -= kQuad, weights += kQuad) {
      add_tap(0);
      if (taps == 1) break;
      row.read_four(x += kQuad, far);
      add_tap(1), add_tap(2);
      if (taps == 3) break;
      add_tap(3);
      each_value(near, [&](int c, int i) { return far[c][i]; });
    }
    AF_UNROLL
    for (int c = 0; c < C; ++c) {
      shared.strip.set(c * kStripRows * kQuadsAcross + slot,
                       {sums[c][0], sums[c][1], sums[c][2], sums[c][3]});
    }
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
    const int begin = greater(row, strip.top), end = lesser(row + 2 * radius + 1, strip.bottom);
    const float* weight = weights + (begin - row);
    AF_UNROLL_THRICE
    for (int slot = (begin - strip.top) * kQuadsAcross + column,
             past = (end - strip.top) * kQuadsAcross;
         slot < past; slot += kQuadsAcross, ++weight) {
      const float share = Row::kSumGain * read<float>(weight);
      AF_UNROLL
      for (int c = 0; c < C; ++c) {
        const Four four = shared.strip[c * kStripRows * kQuadsAcross + slot];
        AF_UNROLL
        for (int i = 0; i < kQuad; ++i) sums[c].elements[i] += share * four.elements[i];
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
  using namespace cuda;
  const Image& in = pass.in;
  if (in.type == DType::kUInt8 && (in.is_rgb() || in.is_rgb(-1)) && has_small_offsets(in)) {
    return kernel_of<ConvolveBody<RgbBytesRow>>();
  }
  return in.channels == 3 ? kernel_of<ConvolveBody<AnyRow<3>>>()
                          : kernel_of<ConvolveBody<AnyRow<1>>>();
}

}  // namespace augfuse
