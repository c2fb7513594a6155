// The antialiasing triangle filter along one axis, in exact integers.
#pragma once

#include "core/lanes.h"

namespace augfuse {

// A long sum is added in parts of this many taps, which keeps float32 rounding under 1e-5.
inline constexpr int kTapsPerPart = 128;

// The input pixels [first, first + count) that make one output pixel. All have positive weight.
// Distances are in units of 1 / (2 * output length) input pixels.
struct Footprint {
  int first, count;
  int offset;  // from the output pixel's centre to that of `first`
  int pitch, radius;

  // Not normalised: divide by `total`.
  AF_INLINE float weight(int tap) const {
    const int distance = offset + pitch * tap;
    return static_cast<float>(radius - (distance < 0 ? -distance : distance));
  }

  AF_INLINE float total() const {
    const int64_t before = offset < 0 ? lesser(divide_up(-offset, pitch), count) : 0;
    const auto sum_of_first = [&](int64_t taps) {
      return taps * offset + pitch * (taps * (taps - 1) / 2);
    };
    return static_cast<float>(int64_t{count} * radius + 2 * sum_of_first(before) -
                              sum_of_first(count));
  }
};

// Lengths are at most 2^15, so every product here fits in 32 unsigned bits.
AF_INLINE Footprint footprint(int index, int input_length, int output_length) {
  const uint32_t in = input_length, out = output_length;
  const uint32_t centre = (2 * index + 1) * in, pitch = 2 * out, radius = 2 * greater(in, out);
  const uint32_t first = centre + out > radius ? (centre + out - radius) / pitch : 0;
  const uint32_t end = lesser((centre + radius + out - 1) / pitch, in);
  return {static_cast<int>(first), static_cast<int>(end - first),
          static_cast<int>(first * pitch + out - centre), static_cast<int>(pitch),
          static_cast<int>(radius)};
}

}  // namespace augfuse
