// What happens to a pixel's value between its sampling and its store.
#pragma once

#include "core/dtype.h"
#include "core/logarithm.h"

namespace augfuse {

// The half-open ranges [left, right) and [top, bottom).
struct Rect {
  int left, top, right, bottom;
};

// max * clamp(2^log2_gain * max(x / max, 0)^exponent, 0, 1)
struct GammaCurve {
  float exponent, log2_gain;
  Divisor max;

  // log2 of the result over `max`, for a positive x.
  template <class F>
  AF_INLINE F octaves(F x) const {
    const auto subnormal = x < 0x1p-126f;
    const F lifted = magnitude(subnormal ? x * 0x1p24f : x);
    const F ratio = log2_ratio(lifted, max);
    return exponent * (subnormal ? ratio - 24.0f : ratio) + log2_gain;
  }

  template <class F>
  AF_INLINE F from_octaves(F y, F x) const {
    const F result = y > -126.0f ? max.value * exp2_negative(clamp_or_low(y, -126, 0)) : F{};
    return x > 0.0f ? result : greater(F{}, x);
  }

  template <class F>
  AF_INLINE F operator()(F x) const {
    return from_octaves(octaves(x), x);
  }
};

// clamp(slope * x + offset, 0, max)
struct LineCurve {
  float slope, offset, max;

  template <class F>
  AF_INLINE F operator()(F x) const {
    return clamp_or_nan(slope * x + offset, 0, max);
  }
};

// The value that an image of type T would hold.
template <class T>
struct RoundCurve {
  template <class F>
  AF_INLINE F operator()(F x) const {
    return decode<T, F>(encode<T>(x));
  }
};

struct Cutout {
  Rect hole;
  float fill;
};

struct Tone {
  enum Kind { kGamma, kLine, kRound, kCutout } kind;
  union {
    GammaCurve gamma;
    LineCurve line;
    DType rounded_type;
    Cutout cutout;
  };
};

// Calls `body` with the function that `tone` applies to every value. A cutout has none.
template <class Body>
AF_INLINE void with_curve(const Tone& tone, Body&& body) {
  switch (tone.kind) {
    case Tone::kGamma:
      return body(GammaCurve(tone.gamma));
    case Tone::kLine:
      return body(LineCurve(tone.line));
    case Tone::kRound:
      return with_pixel_type(tone.rounded_type,
                             [&](auto pixel) { body(RoundCurve<decltype(pixel)>{}); });
    case Tone::kCutout:
      return;
  }
}

// Normalisation, the last thing before the store.
struct ChannelScale {
  float slope, offset;

  template <class F>
  AF_INLINE F operator()(F x) const {
    return slope * x + offset;
  }
};

}  // namespace augfuse
