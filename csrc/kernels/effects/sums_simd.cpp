// Weighted sums and means of a pixel's neighbours.
#include "cpu/shorts.h"
#include "kernels/effects/effects.h"
#include "kernels/effects/lines.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

void sum_taps(const LineRing<float>& ring, const float* taps, int count, float* to) {
  constexpr int kBlock = 8;
  const Buffer<const float*> sources(count);
  for (int tap = 0; tap < count; ++tap) {
    sources[tap] = ring.line(int(taps[3 * tap + 1])) + int(taps[3 * tap]) * ring.step;
  }
  for (int at = 0; at < ring.length; at += kBlock * kLanes) {
    Floats sums[kBlock] = {};
    for (int tap = 0; tap < count; ++tap) {
      const float weight = taps[3 * tap + 2], *from = sources[tap] + at;
      AF_UNROLL
      for (int i = 0; i < kBlock; ++i) sums[i] += weight * load<Floats>(from + i * kLanes);
    }
    AF_UNROLL
    for (int i = 0; i < kBlock; ++i) store(to + at + i * kLanes, sums[i]);
  }
}

// A disc's columns grow taller towards its middle, so each is the sum before it and a few more
// rows. Nothing is subtracted, so a NaN stays in its place.
void sum_disc(const LineRing<float>& ring, const Effect& disc, const float* half_heights,
              float* columns, float* to) {
  const int margin = disc.radius * ring.step, length = ring.length;
  memcpy(columns, ring.line(0) - margin, (length + 2 * margin) * sizeof(float));
  const float* const middle = columns + margin;
  for (int x = disc.radius, rows = 0; x >= 0; --x) {
    for (; rows < half_heights[x]; ++rows) {
      const float *above = ring.line(-rows - 1) - margin, *below = ring.line(rows + 1) - margin;
      for (int i = 0; i < length + 2 * margin; i += kLanes) {
        store(columns + i,
              load<Floats>(columns + i) + (load<Floats>(above + i) + load<Floats>(below + i)));
      }
    }
    const float *left = middle - x * ring.step, *right = middle + x * ring.step;
    const float share = 1.0f / disc.count;
    for (int i = 0; i < length; i += kLanes) {
      const Floats sum =
          (x == disc.radius ? Floats{} : load<Floats>(to + i)) + load<Floats>(left + i);
      store(to + i, x ? sum + load<Floats>(right + i) : share * sum);
    }
  }
}

// A square of bytes sums exactly in 16 bits, so its columns can slide down the image.
void mean_of_squares(const Image& in, const Image& out, int radius, int top, int bottom) {
  LineRing<uint8_t> ring(in, radius, mirror_edge);
  const int side = 2 * radius + 1, margin = radius * ring.step, padded = ring.length + 2 * margin;
  const int shift = 31 - __builtin_clz(side * side), step = ring.step, length = ring.length;
  const Shorts reciprocal = splat<Shorts>(uint16_t(divide_up(65536 << shift, side * side)));
  const Line<uint16_t> sums(padded), means(length);
  const Line<uint8_t> result(length);
  uint16_t* __restrict const columns = sums.data();
  for (int y = top; y < bottom; ++y) {
    ring.move_to(y);
    // Between rows, the columns lack the line that is about to leave.
    for (int offset = -radius; y == top && offset < radius; ++offset) {
      for (int i = 0; i < padded; ++i) columns[i] += ring.line(offset)[i - margin];
    }
    const uint8_t* __restrict entering = ring.line(radius) - margin;
    for (int i = 0; i < padded; ++i) columns[i] += entering[i];
    for (int i = 0; i < length; i += 4 * kShortLanes) {
      Shorts totals[4];
      AF_UNROLL
      for (Shorts& total : totals) total = splat<Shorts>(uint16_t(side * side / 2));
      for (int x = 0; x < side; ++x) {
        AF_UNROLL
        for (int v = 0; v < 4; ++v)
          totals[v] += load<Shorts>(columns + i + x * step + v * kShortLanes);
      }
      AF_UNROLL
      for (int v = 0; v < 4; ++v) {
        store(&means[i + v * kShortLanes], multiply_high(totals[v], reciprocal) >> shift);
      }
    }
    const uint16_t* __restrict wide = means.data();
    uint8_t* __restrict to = out.is_packed() ? out.at<uint8_t>(y) : result.data();
    for (int i = 0; i < length; ++i) to[i] = uint8_t(wide[i]);
    if (!out.is_packed()) store_line(result.data(), out, y);
    const uint8_t* __restrict leaving = ring.line(-radius) - margin;
    for (int i = 0; i < padded; ++i) columns[i] -= leaving[i];
  }
}

}  // namespace

void sum_neighbours(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  const Effect& effect = pass.effect;
  const float* const numbers = numbers_of(pass, tables);
  for_each_line_group(pass.in, pass.out, [&](const Image& in, const Image& out) {
    if (effect.is_square && in.type == DType::kUInt8 && out.type == DType::kUInt8) {
      return mean_of_squares(in, out, effect.radius, top, bottom);
    }
    LineRing<float> ring(in, effect.radius, mirror_edge);
    const Line<float> result(ring.length), columns(ring.length + 2 * effect.radius * ring.step);
    for (int y = top; y < bottom; ++y) {
      ring.move_to(y);
      if (effect.kind == Effect::Kind::kTaps) {
        sum_taps(ring, numbers, effect.count, result.data());
      } else {
        sum_disc(ring, effect, numbers, columns.data(), result.data());
      }
      store_line(result.data(), out, y);
    }
  });
}

}  // namespace augfuse::AUGFUSE_SIMD
