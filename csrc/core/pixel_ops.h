// Pixel operations: what happens to a value between its sampling and its store. Each is written
// once, for a float or a vector of floats, and declares in `kReads` what it needs besides the
// value.
#pragma once

#include "core/image.h"
#include "core/logarithm.h"
#include "core/plain_variant.h"

namespace augfuse {

// The byte table and flat runs forget where a value lies, so they serve only kValueOnly.
enum Reads : uint8_t {
  kValueOnly = 0,
  // It has in_channel(channel, table), which returns the operation on that channel's values.
  kChannel = 1,
  // It has touches_row(y) and through(window), and is called with the value and its column.
  kPosition = 2,
};

// slope * x + offset
struct Scale {
  static constexpr Reads kReads = kValueOnly;
  float slope, offset;

  template <class F>
  AF_INLINE F operator()(F x) const {
    return slope * x + offset;
  }
};

// A `Scale` for each channel, as pairs in the pass's table from `first` on.
struct ScaleByChannel {
  static constexpr Reads kReads = kChannel;
  int first;

  AF_INLINE Scale in_channel(int channel, const float* table) const {
    return {table[first + 2 * channel], table[first + 2 * channel + 1]};
  }
};

// max * clamp(2^log2_gain * max(x / max, 0)^exponent, 0, 1)
struct Gamma {
  static constexpr Reads kReads = kValueOnly;
  float exponent, log2_gain;
  Divisor max;

  // log2 of the result over `max`, for a positive x.
  template <class F>
  AF_INLINE F octaves(F x) const {
    const auto subnormal = x < 0x1p-126f;
    const F lifted = magnitude(x) * (subnormal ? splat<F>(0x1p24f) : splat<F>(1.0f));
    const F offset = subnormal ? splat<F>(log2_gain - 24 * exponent) : splat<F>(log2_gain);
    return exponent * log2_ratio(lifted, max) + offset;
  }

  template <class F>
  AF_INLINE F from_octaves(F y, F x) const {
    const F result = max.value * exp2_up_to_one(y);
    return x > 0.0f ? result : at_least(x, 0);
  }

  template <class F>
  AF_INLINE F operator()(F x) const {
    return from_octaves(octaves(x), x);
  }
};

// clamp(slope * x + offset, low, high)
struct Line {
  static constexpr Reads kReads = kValueOnly;
  float slope, offset, low, high;

  template <class F>
  AF_INLINE F operator()(F x) const {
    return clamp_or_nan(slope * x + offset, low, high);
  }
};

// The value that an image of type T would hold.
template <class T>
struct Round {
  static constexpr Reads kReads = kValueOnly;

  template <class F>
  AF_INLINE F operator()(F x) const {
    return decode<T, F>(encode<T>(x));
  }
};

struct FillRect {
  static constexpr Reads kReads = kPosition;
  Rect rect;
  float fill;

  AF_INLINE bool touches_row(int y) const { return y >= rect.top && y < rect.bottom; }
  FillRect through(const Window& window) const { return {window.sees(rect), fill}; }

  template <class F>
  AF_INLINE F operator()(F value, IntLanes<F> x) const {
    return (x >= rect.left) & (x < rect.right) ? splat<F>(fill) : value;
  }
};

using PixelOp = PlainVariant<Scale, ScaleByChannel, Line, Gamma, FillRect, Round<uint8_t>,
                             Round<uint16_t>, Round<Float16>, Round<BFloat16>>;

template <class Op>
AF_INLINE auto bound_to_channel(const Op& op, int channel, const float* table) {
  if constexpr (Op::kReads & kChannel) {
    return op.in_channel(channel, table);
  } else {
    return op;
  }
}

template <class Op, class F>
AF_INLINE F evaluate(const Op& op, F value, IntLanes<F> x) {
  if constexpr (Op::kReads & kPosition) {
    return op(value, x);
  } else {
    return op(value);
  }
}

}  // namespace augfuse
