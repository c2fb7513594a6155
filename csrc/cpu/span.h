// The CPU kernels work on spans: part of one row, as float planes that stay in the L1 cache.
// A kernel fills a span, and `finish` applies the pixel operations and stores it.
#pragma once

#include "core/packed_pass.h"
#include "cpu/vectors.h"

namespace augfuse::AUGFUSE_SIMD {

inline constexpr int kSpanPixels = 256;
inline constexpr int kSpanVectors = kSpanPixels / kLanes;
inline constexpr int kSpanChannels = 4;

struct Span {
  Floats planes[kSpanChannels][kSpanVectors];
  int x, y, pixels;
  int first_channel, channels;

  int vectors() const { return divide_up(pixels, kLanes); }
};

// Gives the span each part of a row and each group of channels in turn, and calls `body`.
template <class Body>
AF_INLINE void for_each_span_of_row(int width, int channels, Span& span, Body body) {
  for (span.x = 0; span.x < width; span.x += kSpanPixels) {
    span.pixels = lesser(kSpanPixels, width - span.x);
    for (span.first_channel = 0; span.first_channel < channels;
         span.first_channel += kSpanChannels) {
      span.channels = lesser(kSpanChannels, channels - span.first_channel);
      body();
    }
  }
}

// Spans touch memory in bursts, which hardware prefetchers follow poorly. So each access also
// fetches the same place a few rows down.
template <class T>
AF_INLINE int64_t bytes_ahead(const Image& image) {
  return 3 * image.stride_y * int64_t{sizeof(T)};
}

// Fills the span from the same place in `image`.
void load_span(const Image& image, Span& span);

// Applies the pixel operations of `pass`, and stores into `out`.
void finish(const PackedPass& pass, const Tables& tables, Span& span, const Image& out);

}  // namespace augfuse::AUGFUSE_SIMD
