// Reads an image at a span's worth of confined positions.
#pragma once

#include "cpu/span.h"

namespace augfuse::AUGFUSE_SIMD {

// One bit for each vector of a span.
using VectorSet = uint64_t;
static_assert(kSpanVectors <= 64);

// Where part of an output row samples the input, once every border has been applied.
struct Positions {
  Floats *x, *y;
  int left, row, pixels;  // in the output
  VectorSet bordered;     // the vectors that have a coverage
  const Coverage<Floats>* coverages;

  Positions vectors(int first, int end) const {
    const int count = lesser(end * kLanes, pixels) - first * kLanes;
    return {x + first, y + first,         left + first * kLanes, row,
            count,     bordered >> first, coverages + first};
  }
};

class Sampler {
 public:
  // `cyclic` allows positions on the seam between the last pixel and the first.
  Sampler(const Image& image, bool nearest, bool cyclic);

  // Sets the positions, which must stay valid, for the calls to `sample` that follow.
  void locate(const Floats* x, const Floats* y, int vectors);
  // Prefetches this far from each position, where a later row is expected to sample.
  void look_ahead(float dx, float dy);
  // Interpolates the span's channels.
  void sample(Span& span) const { (this->*sample_)(span); }

  // For packed 8-bit RGB that needs no pixel operation: interpolates, blends in the fill and
  // stores, prefetching `ahead` of each store.
  bool reads_rgb_bytes() const;
  void store_rgb_bytes(uint8_t* to, int64_t ahead, const Positions& at) const;

 private:
  template <class T, int C, bool guards, class Take>
  AF_INLINE void interpolate(int channel, int vectors, Take take) const;
  template <class T>
  void choose_loop();
  template <class T, int C>
  void sample_pairs(Span& span) const;
  void sample_byte_windows(Span& span) const;
  bool sample_float_rgb(Span& span) const;
  template <class T>
  void sample_strided(Span& span) const;
  template <class T>
  void sample_vector(Span& span, int v) const;
  AF_INLINE Floats on_axis(Floats position, int extent, bool mirrored) const;

  Image image_;  // with positive strides, where flips made them negative
  bool mirror_x_, mirror_y_, nearest_, cyclic_, uses_windows_ = false;
  void (Sampler::*sample_)(Span&) const;

  int64_t bytes_ahead_ = 0;
  const Floats *x_, *y_;
  Ints columns_[kSpanVectors], rows_[kSpanVectors];  // of the top-left taps
  Words offsets_[kSpanVectors];                      // of the same, in bytes
  Floats weight_x_[kSpanVectors], weight_y_[kSpanVectors];
};

}  // namespace augfuse::AUGFUSE_SIMD
