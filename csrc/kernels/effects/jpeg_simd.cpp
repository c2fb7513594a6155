#include "cpu/span.h"
#include "kernels/effects/jpeg.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// A row of a block, whatever the instruction set.
using Eight = Vector<int32_t, kBlockSide>;
using EightFloats = Vector<float, kBlockSide>;

// Swaps the off-diagonal quarters of each square of 2 * width.
template <int width, int half>
constexpr int swapped(int lane) {
  return (lane & width ? kBlockSide + lane - width : lane) + half * width;
}

template <int width = 1>
AF_INLINE void transpose_block(Eight (&rows)[kBlockSide]) {
  AF_UNROLL
  for (int i = 0; i < kBlockSide; ++i) {
    if (i & width) continue;
    const Eight a = rows[i], b = rows[i + width];
    rows[i] = shuffle<swapped<width, 0>>(a, b), rows[i + width] = shuffle<swapped<width, 1>>(a, b);
  }
  if constexpr (width < 4) transpose_block<2 * width>(rows);
}

// A row of blocks from one plane.
struct Strip {
  alignas(Floats) int32_t samples[kBlockSide][kSpanPixels];

  void compress(int width, const float* quantisers, uint8_t* to, int64_t stride) {
    for (int x = 0; x < width; x += kBlockSide) {
      Eight block[kBlockSide];
      AF_UNROLL
      for (int y = 0; y < kBlockSide; ++y) block[y] = load<Eight>(samples[y] + x);
      transpose_block(block), encode_row(block), transpose_block(block);
      quantise_column<EightFloats>(
          block, [=](int y) { return load<EightFloats>(quantisers + kBlockSide * y); });
      transpose_block(block), decode_row(block), transpose_block(block);
      AF_UNROLL
      for (int y = 0; y < kBlockSide; ++y) store(samples[y] + x, block[y]);
    }
    for (int y = 0; y < kBlockSide; ++y) {
      uint8_t* __restrict row = to + y * stride;
      for (int x = 0; x < width; ++x) row[x] = uint8_t(samples[y][x]);
    }
  }
};

// Planes `first` and on, N in all, of `count` pixels. Those past the image repeat its edge.
template <int N>
void read_planes(const PackedPass& pass, int first, int left, int y, int count,
                 int32_t* const (&to)[N]) {
  const Image& in = pass.in;
  const Levels levels = pass.effect.levels;
  const int red = pass.effect.is_bgr ? 2 : 0;
  Span span;
  span.x = left, span.y = lesser(y, in.size.height - 1),
  span.pixels = lesser(count, in.size.width - left);
  span.first_channel = 0, span.channels = in.channels;
  load_span(in, span);
  for (int v = 0, vectors = span.vectors(); v < vectors; ++v) {
    const auto channel = [&](int c) { return byte_of(span.planes[c][v], levels); };
    if (span.channels == 1) {
      store(to[0] + v * kLanes, channel(0));
      continue;
    }
    const Ints r = channel(red), g = channel(1), b = channel(2 - red);
    AF_UNROLL
    for (int i = 0; i < N; ++i) store(to[i] + v * kLanes, plane_of(first + i, r, g, b));
  }
  for (int32_t* plane : to) {
    for (int x = span.pixels; x < count; ++x) plane[x] = plane[span.pixels - 1];
  }
}

void compress_chroma(const PackedPass& pass, const float* quantisers, int left, int top,
                     int count) {
  const Size luma = jpeg_luma_size(pass.in.size);
  Strip strips[2];
  for (int y = 0; y < kBlockSide; ++y) {
    const int row = 2 * lesser(top - luma.height + y, (pass.in.size.height - 1) / 2);
    alignas(Floats) int32_t upper[2][kSpanPixels], lower[2][kSpanPixels];
    read_planes<2>(pass, 1, left, row, count, {upper[0], upper[1]});
    read_planes<2>(pass, 1, left, row + 1, count, {lower[0], lower[1]});
    for (int plane = 0; plane < 2; ++plane) {
      const int32_t *a = upper[plane], *b = lower[plane];
      for (int x = 0; x < count / 2; ++x) {
        strips[plane].samples[y][x] =
            halved_chroma(a[2 * x] + a[2 * x + 1] + b[2 * x] + b[2 * x + 1], x);
      }
    }
  }
  for (int plane = 0; plane < 2; ++plane) {
    uint8_t* const to = pass.out.at<uint8_t>(top, (plane * luma.width + left) / 2);
    strips[plane].compress(count / 2, quantisers, to, pass.out.stride_y);
  }
}

// One chroma plane at the span's pixels.
void double_chroma(const PackedPass& pass, int plane, const Span& span, int32_t* __restrict to) {
  const Size size = pass.out.size, luma = jpeg_luma_size(size);
  const bool is_smooth = smooths_chroma(size);
  const ChromaTaps rows(span.y, size.height, is_smooth);
  const uint8_t* near = pass.in.at<uint8_t>(luma.height + rows.near, plane * luma.width / 2);
  const uint8_t* far = pass.in.at<uint8_t>(luma.height + rows.far, plane * luma.width / 2);
  const int first = span.x / 2, count = divide_up(span.pixels, 2);
  int32_t memory[kSpanPixels / 2 + 2], *const columns = memory + 1;
  for (int i = 0; i < count; ++i) columns[i] = 3 * near[first + i] + far[first + i];
  for (const int i : {-1, count}) {
    const int x = clamped(first + i, divide_up(size.width, 2));
    columns[i] = 3 * near[x] + far[x];
  }
  const int32_t *before = columns - is_smooth, *after = columns + is_smooth;
  for (int i = 0; i < count; ++i) {
    to[2 * i] = doubled_chroma(columns[i], before[i], 0);
    to[2 * i + 1] = doubled_chroma(columns[i], after[i], 1);
  }
}

}  // namespace

void jpeg_planes(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  const Size luma = jpeg_luma_size(pass.in.size);
  const float* const quantisers = numbers_of(pass, tables);
  for (int y = top; y < bottom; y += kBlockSide) {
    for (int left = 0; left < luma.width; left += kSpanPixels) {
      const int count = lesser(+kSpanPixels, luma.width - left);
      if (y >= luma.height) {
        compress_chroma(pass, quantisers + kBlockSide * kBlockSide, left, y, count);
        continue;
      }
      Strip strip;
      for (int row = 0; row < kBlockSide; ++row)
        read_planes<1>(pass, 0, left, y + row, count, {strip.samples[row]});
      strip.compress(count, quantisers, pass.out.at<uint8_t>(y, left), pass.out.stride_y);
    }
  }
}

void jpeg_pixels(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  const Levels levels = pass.effect.levels;
  const int red = pass.effect.is_bgr ? 2 : 0;
  const auto value_of = [=](Ints byte) {
    return from_share(convert<Floats>(byte) * (1.0f / 255), levels);
  };
  Span span;
  Ints chroma[2][kSpanVectors] = {};
  for (span.y = top; span.y < bottom; ++span.y) {
    for_each_span_of_row(pass.out.size.width, pass.out.channels, span, [&] {
      const uint8_t* luma = pass.in.at<uint8_t>(span.y, span.x);
      const bool has_colour = span.channels == 3;
      for (int plane = 0; plane < 2 && has_colour; ++plane) {
        double_chroma(pass, plane, span, reinterpret_cast<int32_t*>(chroma[plane]));
      }
      for (int v = 0, vectors = span.vectors(); v < vectors; ++v) {
        Ints r = load_widened(luma + v * kLanes), g = r, b = r;
        if (has_colour) colour_of(r, chroma[0][v], chroma[1][v], r, g, b);
        span.planes[red][v] = value_of(r), span.planes[1][v] = value_of(g),
        span.planes[2 - red][v] = value_of(b);
      }
      finish(pass, tables, span, pass.out);
    });
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
