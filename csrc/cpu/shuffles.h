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

template <int index>
constexpr int one_of_group(int lane) {
  return lane / 4 * 4 + index;
}
constexpr int next_in_group(int lane) { return lane / 4 * 4 + (lane + 1) % 4; }

}  // namespace lane_picks

// Each 128-bit group filled with its own lane `index`.
template <int index>
AF_INLINE Floats from_each_group(Floats values) {
  return shuffle<lane_picks::one_of_group<index>>(values, values);
}

AF_INLINE Floats without_first_of_each_group(Floats values) {
  return shuffle<lane_picks::next_in_group>(values, values);
}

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

#if defined(__AVX2__)
// Gives each lane the bytes of one packed pixel that `channels` names, with zeros for each 0x80.
// Each 128-bit group gets the 12 bytes of its four pixels, and a byte shuffle does the rest.
template <int direction>
AF_INLINE Ints pick_from_rgb(const uint8_t* from, uint32_t channels) {
  const Ints lanes = lane_numbers(), group = direction > 0 ? lanes / 4 : kLanes / 4 - 1 - lanes / 4;
  const Ints start = 3 * (direction > 0 ? lanes % 4 : 3 - lanes % 4);
#if defined(__AVX512F__)
  const __m512i bytes =
      _mm512_inserti32x4(_mm512_castsi256_si512(load<__m256i>(from)), load<__m128i>(from + 32), 2);
  const __m512i groups = _mm512_permutexvar_epi32(__m512i(3 * group + lanes % 4), bytes);
  return Ints(_mm512_shuffle_epi8(groups, __m512i(Words(start) * 0x010101 + channels)));
#else
  const __m128i low = load<__m128i>(from), high = load<__m128i>(from + 8);
  const __m256i groups = direction > 0 ? _mm256_set_m128i(high, low) : _mm256_set_m128i(low, high);
  return Ints(_mm256_shuffle_epi8(groups, __m256i(Words(start + 4 * group) * 0x010101 + channels)));
#endif
}
#endif

// Loads kLanes packed pixels into the low three bytes of the lanes.
AF_INLINE Ints load_rgb_words(const uint8_t* from) {
#if defined(__AVX2__)
  return pick_from_rgb<1>(from, 0x80020100);
#else
  return Ints(Words{load<uint32_t>(from), load<uint32_t>(from + 3), load<uint32_t>(from + 6),
                    load<uint32_t>(from + 8) >> 8} &
              0xffffff);
#endif
}

// Loads kLanes packed pixels as planes. `first` is the pixel for lane 0, and the others lie after
// it or, if `direction` is -1, before it.
template <int direction, class T>
AF_INLINE void load_rgb(const T* first, Floats (&rgb)[3]) {
  const T* from = direction > 0 ? first : first - 3 * (kLanes - 1);
#if defined(__AVX2__)
  if constexpr (sizeof(T) == 1) {
    AF_UNROLL
    for (int c = 0; c < 3; ++c)
      rgb[c] = convert<Floats>(pick_from_rgb<direction>(from, 0x80808000 + c));
    return;
  }
#endif
  const Floats a = load_pixels(from), b = load_pixels(from + kLanes),
               c = load_pixels(from + 2 * kLanes);
  rgb[0] = unpack_plane<0>(a, b, c), rgb[1] = unpack_plane<1>(a, b, c),
  rgb[2] = unpack_plane<2>(a, b, c);
  AF_UNROLL
  for (int i = 0; direction < 0 && i < 3; ++i) rgb[i] = reversed(rgb[i]);
}

AF_INLINE void store_rgb_words(uint8_t* to, Ints lanes) {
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

// Stores three planes of levels from 0 to 255 as packed bytes.
AF_INLINE void store_rgb(uint8_t* to, Ints red, Ints green, Ints blue) {
  store_rgb_words(to, red | green << 8 | blue << 16);
}

// Transposes the 128-bit groups of vectors that lie `pitch` apart, for each of the first `pitch`.
template <int pitch>
AF_INLINE void transpose_groups(Floats (&rows)[pitch * kLanes / 4]) {
  constexpr int kCount = pitch * kLanes / 4;
  AF_UNROLL
  for (int gap = pitch; gap < kCount; gap *= 2) {
    AF_UNROLL
    for (int pair = 0; pair < kCount / 2; ++pair) {
      const int i = pair / gap * 2 * gap + pair % gap;
      const Floats a = rows[i], b = rows[i + gap];
      rows[i] = shuffle<lane_picks::alternate_groups<0>>(a, b);
      rows[i + gap] = shuffle<lane_picks::alternate_groups<1>>(a, b);
    }
  }
}

// Transposes the square that each 128-bit group of four vectors forms.
AF_INLINE void transpose_within_groups(Floats* rows) {
  using lane_picks::zipped;
  const Floats a = shuffle<zipped<1, 0>>(rows[0], rows[1]),
               b = shuffle<zipped<1, 1>>(rows[0], rows[1]);
  const Floats c = shuffle<zipped<1, 0>>(rows[2], rows[3]),
               d = shuffle<zipped<1, 1>>(rows[2], rows[3]);
  rows[0] = shuffle<zipped<2, 0>>(a, c), rows[1] = shuffle<zipped<2, 1>>(a, c);
  rows[2] = shuffle<zipped<2, 0>>(b, d), rows[3] = shuffle<zipped<2, 1>>(b, d);
}

AF_INLINE void transpose(Floats (&rows)[kLanes]) {
  AF_UNROLL
  for (int i = 0; i < kLanes; i += 4) transpose_within_groups(rows + i);
  transpose_groups<4>(rows);
}

}  // namespace augfuse::AUGFUSE_SIMD
