// The antialiasing filter along one axis: a triangle, in exact integers, or a cubic.
#pragma once

#include "core/lanes.h"

namespace augfuse {

// A long sum is added in parts of this many taps, which keeps float32 rounding under 1e-5.
inline constexpr int kTapsPerPart = 128;

// Keys' cubic with a = -1/2, as Pillow and torchvision antialias with, for a distance up to 2.
AF_INLINE float cubic_weight(float distance) {
  const float square = distance * distance;
  return distance < 1 ? (1.5f * distance - 2.5f) * square + 1
                      : ((2.5f - 0.5f * distance) * distance - 4) * distance + 2;
}

// The input pixels [first, first + count) that make one output pixel.
// Distances are in units of 1 / (2 * output length) input pixels.
struct Footprint {
  int first, count;
  int offset;  // from the output pixel's centre to that of `first`
  int pitch, radius;
  bool is_cubic;

  // Not normalised: divide by `total`.
  AF_INLINE float weight(int tap) const {
    const int distance = offset + pitch * tap;
    const int length = distance < 0 ? -distance : distance;
    return is_cubic ? cubic_weight(2 * float(length) / float(radius)) : float(radius - length);
  }

  AF_INLINE float total() const {
    if (is_cubic) {
      double sum = 0;
      AF_KEEP_LOOP
      for (int tap = 0; tap < count; ++tap) sum += weight(tap);
      return static_cast<float>(sum);
    }
    const int64_t before = offset < 0 ? lesser(divide_up(-offset, pitch), count) : 0;
    const auto sum_of_first = [&](int64_t taps) {
      return taps * offset + pitch * (taps * (taps - 1) / 2);
    };
    return static_cast<float>(int64_t{count} * radius + 2 * sum_of_first(before) -
                              sum_of_first(count));
  }
};

AF_INLINE int most_taps(int input_length, int output_length, bool is_cubic = false) {
  return lesser((is_cubic ? 4 : 2) * divide_up(input_length, output_length) + 1, input_length);
}

AF_INLINE int triangle_radius(int input_length, int output_length, bool is_aliased) {
  return 2 * (is_aliased ? output_length : greater(input_length, output_length));
}

// Counts from an input pixel near the centre. Distances from there are small, so they come out
// exact even where the products that they are taken from wrap around.
AF_INLINE Footprint footprint(int index, int input_length, int output_length, bool is_cubic = false,
                              bool is_aliased = false) {
  const int in = input_length, out = output_length, pitch = 2 * out;
  const int radius = (is_cubic ? 2 : 1) * triangle_radius(in, out, is_aliased);
  const int near = static_cast<int>((float(index) + 0.5f) * (float(in) / float(out)));
  const int centre = static_cast<int>((2u * index + 1) * in - uint32_t(near) * pitch);
  const int first = greater(near - divide_up(radius - out - centre, pitch), 0);
  const int end = lesser(near + (centre + radius + out - 1) / pitch, in);
  return {first, end - first, (first - near) * pitch + out - centre, pitch, radius, is_cubic};
}

}  // namespace augfuse
