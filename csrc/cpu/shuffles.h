// Rearranging lanes: between packed RGB and planes, and between rows and columns.
#pragma once

#include "cpu/vectors.h"

namespace augfuse::AUGFUSE_SIMD {
namespace lane_picks {

constexpr int reversed(int lane) { return kLanes - 1 - lane; }

// A plane of three packed vectors comes from the first two, and then from the third.
template <int channel>
constexpr int plane_from_first_two(int lane) {
  return (3 * lane + channel) % (2 * kLanes);
}
template <int channel>
constexpr int plane_from_third(int lane) {
  return 3 * lane + channel < 2 * kLanes ? lane : 3 * lane + channel - kLanes;
}

// A packed vector comes from the red and green planes, and then from the blue.
template <int part>
constexpr int packed_from_red_green(int lane) {
  const int element = part * kLanes + lane;
  return element / 3 + (element % 3 == 1 ? kLanes : 0);
}
template <int part>
constexpr int packed_from_blue(int lane) {
  const int element = part * kLanes + lane;
  return element % 3 == 2 ? kLanes + element / 3 : lane;
}

// Interleaves the low or high halves of each 128-bit group, `width` lanes at a time.
template <int width, int half>
constexpr int zipped(int lane) {
  const int group = lane / 4 * 4, slot = lane % 4 / width;
  return group + 2 * half + slot / 2 * width + lane % width + slot % 2 * kLanes;
}

// The even or odd 128-bit groups of a, then of b.
template <int parity>
constexpr int alternate_groups(int lane) {
  return (lane / 4 * 2 + parity) * 4 + lane % 4;
}

}  // namespace lane_picks

AF_INLINE Floats reversed(Floats values) { return shuffle<lane_picks::reversed>(values, values); }

template <int channel>
AF_INLINE Floats unpack_plane(Floats first, Floats second, Floats third) {
  return shuffle<lane_picks::plane_from_third<channel>>(
      shuffle<lane_picks::plane_from_first_two<channel>>(first, second), third);
}

template <int part>
AF_INLINE Floats pack_planes(Floats red, Floats green, Floats blue) {
  return shuffle<lane_picks::packed_from_blue<part>>(
      shuffle<lane_picks::packed_from_red_green<part>>(red, green), blue);
}

// Stores three planes of levels from 0 to 255 as packed bytes.
AF_INLINE void store_rgb(uint8_t* to, Ints red, Ints green, Ints blue) {
  const Ints lanes = red | green << 8 | blue << 16;
#if defined(__AVX2__)
  const __m128i drop_fourth = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
#if defined(__AVX512F__)
  const __m512i groups = _mm512_shuffle_epi8(__m512i(lanes), _mm512_broadcast_i32x4(drop_fourth));
  const Ints order{0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};
  const __m512i packed = _mm512_permutexvar_epi32(__m512i(order), groups);
  store(to, _mm512_castsi512_si256(packed));
  store(to + 32, _mm512_extracti32x4_epi32(packed, 2));
#else
  const __m256i groups =
      _mm256_shuffle_epi8(__m256i(lanes), _mm256_broadcastsi128_si256(drop_fourth));
  const __m256i packed = _mm256_permutevar8x32_epi32(groups, __m256i(Ints{0, 1, 2, 4, 5, 6}));
  store(to, _mm256_castsi256_si128(packed));
  _mm_storeu_si64(to + 16, _mm256_extracti128_si256(packed, 1));
#endif
#else
  const Words words = Words(lanes);
  store(to, words[0] | words[1] << 24);
  store(to + 4, words[1] >> 8 | words[2] << 16);
  store(to + 8, words[2] >> 16 | words[3] << 8);
#endif
}

AF_INLINE void transpose(Floats (&rows)[kLanes]) {
  using namespace lane_picks;
  AF_UNROLL
  for (int i = 0; i < kLanes; i += 4) {
    const Floats a = shuffle<zipped<1, 0>>(rows[i], rows[i + 1]);
    const Floats b = shuffle<zipped<1, 1>>(rows[i], rows[i + 1]);
    const Floats c = shuffle<zipped<1, 0>>(rows[i + 2], rows[i + 3]);
    const Floats d = shuffle<zipped<1, 1>>(rows[i + 2], rows[i + 3]);
    rows[i] = shuffle<zipped<2, 0>>(a, c);
    rows[i + 1] = shuffle<zipped<2, 1>>(a, c);
    rows[i + 2] = shuffle<zipped<2, 0>>(b, d);
    rows[i + 3] = shuffle<zipped<2, 1>>(b, d);
  }
  AF_UNROLL
  for (int gap = 4; gap < kLanes; gap *= 2) {
    AF_UNROLL
    for (int pair = 0; pair < kLanes / 2; ++pair) {
      const int i = pair / gap * 2 * gap + pair % gap;
      const Floats a = rows[i], b = rows[i + gap];
      rows[i] = shuffle<alternate_groups<0>>(a, b);
      rows[i + gap] = shuffle<alternate_groups<1>>(a, b);
    }
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
