// Pixel operations that change each value by itself.
#pragma once

#include "core/dtype.h"
#include "core/logarithm.h"
#include "core/reads.h"

namespace augfuse {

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

  template <class Place>
  AF_INLINE Scale at(const Place& place) const {
    const float* pair = place.table() + first + 2 * place.channel;
    return {pair[0], pair[1]};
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

// slope * x + offset from the threshold up, and below it min(x + lift, high).
struct Solarize {
  static constexpr Reads kReads = kValueOnly;
  float threshold, slope, offset, lift, high;

  template <class F>
  AF_INLINE F operator()(F x) const {
    return x >= threshold ? slope * x + offset : lesser(splat<F>(high), x + lift);
  }
};

// Which of `last` + 1 equal bins a value falls in.
struct Bins {
  float origin, scale, last;

  AF_INLINE int count() const { return int(last) + 1; }

  template <class F>
  AF_INLINE IntLanes<F> operator()(F x) const {
    return convert<IntLanes<F>>(clamp_or_low((x - origin) * scale, 0, last));
  }
};

// step * the value's bin + black
struct Posterize {
  static constexpr Reads kReads = kValueOnly;
  Bins bins;
  float step, black;

  template <class F>
  AF_INLINE F operator()(F x) const {
    return x == x ? step * convert<F>(bins(x)) + black : x;
  }
};

}  // namespace augfuse
