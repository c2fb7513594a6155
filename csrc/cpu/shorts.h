// Vectors of unsigned 16-bit integers, which hold twice as many values as those of floats.
#pragma once

#include "cpu/shuffles.h"

namespace augfuse::AUGFUSE_SIMD {

inline constexpr int kShortLanes = 2 * kLanes;
using Shorts = Vector<uint16_t, kShortLanes>;

// a * b / 65536, rounded down.
AF_INLINE Shorts multiply_high(Shorts a, Shorts b) {
#if defined(__AVX512F__)
  return Shorts(_mm512_mulhi_epu16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return Shorts(_mm256_mulhi_epu16(__m256i(a), __m256i(b)));
#elif defined(__SSE2__)
  return Shorts(_mm_mulhi_epu16(__m128i(a), __m128i(b)));
#else
  using Wide = Vector<uint32_t, kShortLanes>;
  return convert<Shorts>(convert<Wide>(a) * convert<Wide>(b) >> 16);
#endif
}

namespace short_picks {

// Interleaves the low or high halves of each 128-bit group, `width` lanes at a time.
template <int width, int half>
constexpr int zipped(int lane) {
  const int slot = lane % 8 / width;
  return lane / 8 * 8 + 4 * half + slot / 2 * width + lane % width + slot % 2 * kShortLanes;
}

}  // namespace short_picks

// Calls put(j, column) for each column of the square whose rows get(i) gives.
template <class Get, class Put>
AF_INLINE void transpose_shorts(Get get, Put put) {
  using short_picks::zipped;
  constexpr int kGroups = kShortLanes / 8;
  // Eight rows at a time within each 128-bit group, and then the groups themselves.
  Shorts parts[8][kGroups];
  AF_UNROLL
  for (int group = 0; group < kGroups; ++group) {
    Shorts pairs[8], fours[8];
    AF_UNROLL
    for (int i = 0; i < 8; i += 2) {
      const Shorts a = get(8 * group + i), b = get(8 * group + i + 1);
      pairs[i] = shuffle<zipped<1, 0>>(a, b), pairs[i + 1] = shuffle<zipped<1, 1>>(a, b);
    }
    AF_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Shorts a = pairs[i / 2 * 4 + i % 2], b = pairs[i / 2 * 4 + i % 2 + 2];
      fours[2 * i] = shuffle<zipped<2, 0>>(a, b), fours[2 * i + 1] = shuffle<zipped<2, 1>>(a, b);
    }
    AF_UNROLL
    for (int i = 0; i < 4; ++i) {
      parts[2 * i][group] = shuffle<zipped<4, 0>>(fours[i], fours[i + 4]);
      parts[2 * i + 1][group] = shuffle<zipped<4, 1>>(fours[i], fours[i + 4]);
    }
  }
  AF_UNROLL
  for (int column = 0; column < 8; ++column) {
    Floats groups[kGroups];
    AF_UNROLL
    for (int i = 0; i < kGroups; ++i) groups[i] = Floats(parts[column][i]);
    transpose_groups<1>(groups);
    AF_UNROLL
    for (int i = 0; i < kGroups; ++i) put(8 * i + column, Shorts(groups[i]));
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
