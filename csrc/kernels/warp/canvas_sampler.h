// Reads a mosaic's canvas. Most vectors lie within one part, whose own sampler then serves. This
// takes the others, on a seam or on the fill.
#pragma once

#include <optional>

#include "kernels/warp/sampler.h"

namespace augfuse::AUGFUSE_SIMD {

class CanvasSampler {
 public:
  static constexpr int kNoPart = -1;

  CanvasSampler(const PackedPass& pass, const Tables& tables, bool nearest);

  // The part that holds all taps of a vector, if there is one.
  AF_INLINE int part_under(Floats x, Floats y, int likeliest) const {
    if (likeliest != kNoPart && holds(parts_[likeliest], x, y)) return likeliest;
    for (int index = 0; index < count_; ++index) {
      if (holds(parts_[index], x, y)) return index;
    }
    return kNoPart;
  }
  const PackedPart& part(int index) const { return parts_[index]; }
  Sampler& sampler_of(int index) { return *samplers_[index]; }

  // These three are as a `Sampler`'s.
  void look_ahead(float dx, float dy);
  void locate(const Floats* x, const Floats* y, int) { x_ = x, y_ = y; }
  void sample(Span& span);

 private:
  AF_INLINE static bool holds(const PackedPart& part, Floats x, Floats y) {
    return !any((x < part.left) | (x > part.right) | (y < part.top) | (y > part.bottom));
  }
  void add_part(int index, Span& span, Floats* rest);

  const PackedPart* parts_;
  const int count_;
  const float* fill_;
  const bool nearest_;
  std::optional<Sampler> samplers_[kCanvasParts];
  const Floats *x_, *y_;
};

}  // namespace augfuse::AUGFUSE_SIMD
