// Reads an image bicubically, at a span's worth of confined positions.
#pragma once

#include "cpu/span.h"

namespace augfuse::AUGFUSE_SIMD {

class CubicSampler {
 public:
  CubicSampler(const Image& image, float slope);

  // These three are as a `Sampler`'s.
  void look_ahead(float, float) {}
  void locate(const Floats* x, const Floats* y, int) { x_ = x, y_ = y; }
  void sample(Span& span) const;

 private:
  using Axes = CubicTaps<Floats>;

  template <int C>
  void sample_bytes(const Axes& across, const Axes& down, Span& span, int plane, int v) const;
  template <class T>
  void sample_any(const Axes& across, const Axes& down, Span& span, int v) const;

  const bool mirror_x_, mirror_y_;
  const Image image_;  // with positive strides
  const float slope_;
  const Floats *x_, *y_;
};

}  // namespace augfuse::AUGFUSE_SIMD
