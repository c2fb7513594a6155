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
