// Loading a word per lane from scattered byte offsets. Plain loads are used because gather
// instructions are slower on AMD processors and on Intel ones with current microcode.
#pragma once

#include "cpu/vectors.h"

namespace augfuse::AUGFUSE_SIMD {
namespace lane_picks {

template <int parity>
constexpr int alternate_in_groups(int lane) {
  return lane / 4 * 4 + lane % 2 * 2 + parity + lane % 4 / 2 * kLanes;
}

}  // namespace lane_picks

inline constexpr bool kCanPickBytes = kLanes > 4;
inline constexpr uint32_t kOnlyTheFirstByte = 0x80808000;

// Each byte of `picks` names one in its own group of 16, or with its top bit asks for 0.
AF_INLINE Ints pick_bytes([[maybe_unused]] Words bytes, [[maybe_unused]] Words picks) {
#if defined(__AVX512F__)
  return Ints(_mm512_shuffle_epi8(__m512i(bytes), __m512i(picks)));
#elif defined(__AVX2__)
  return Ints(_mm256_shuffle_epi8(__m256i(bytes), __m256i(picks)));
#else
  __builtin_unreachable();
#endif
}

// Element `index` of those of type T in each lane.
template <class T>
AF_INLINE Ints element_of(Words words, int index) {
  if (kCanPickBytes && sizeof(T) == 1 && (index == 1 || index == 2)) {
    // One shuffle for a shift and a mask.
    return pick_bytes(words, Words(lane_numbers() % 4 * 4 + index) | kOnlyTheFirstByte);
  }
  return Ints(words >> (index * sizeof(T) * 8) & static_cast<Storage<T>>(~0u));
}

// Hides how a pointer was made, or the compiler would add its parts to every offset anew, and spill
// offsets that it could simply load again.
template <class T>
AF_INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

// Puts the eight bytes at `from` in one slot of `slots`. Slot 0 comes first and sets them all.
template <int slot>
AF_INLINE void insert_two_words(Doubles& slots, const char* from) {
#if defined(__AVX512F__)
  if constexpr (slot == 0) {
    slots = _mm512_set1_pd(load<double>(from));
  } else {
    asm("vbroadcastsd %1, %0%{%2%}"
        : "+v"(slots)
        : "m"(*reinterpret_cast<const char (*)[8]>(from)), "Yk"(__mmask8(1 << slot)));
  }
#elif defined(__AVX2__)
  const __m256d words = _mm256_set1_pd(load<double>(from));
  slots = slot == 0 ? words : _mm256_blend_pd(slots, words, 1 << slot);
#else
  slots[slot] = load<double>(from);
#endif
}

// Loads eight bytes per lane from each of two rows, into two words each.
AF_INLINE void gather_two_words(const char* upper, const char* lower, const uint32_t* offsets,
                                Words* top, Words* bottom) {
  upper = opaque(upper), lower = opaque(lower), offsets = opaque(offsets);
  // Lanes 0 and 1 of each group of four go to the first vector, and 2 and 3 to the second, so that
  // one shuffle within groups sorts them.
  Doubles rows[2][2] = {};
  [&]<int... lane>(std::integer_sequence<int, lane...>) __attribute__((always_inline)) {
    ((insert_two_words<lane / 4 * 2 + lane % 2>(rows[0][lane / 2 % 2], upper + offsets[lane]),
      insert_two_words<lane / 4 * 2 + lane % 2>(rows[1][lane / 2 % 2], lower + offsets[lane])),
     ...);
  }(std::make_integer_sequence<int, kLanes>{});
  AF_UNROLL
  for (int row = 0; row < 2; ++row) {
    const Floats front = Floats(rows[row][0]), back = Floats(rows[row][1]);
    (row ? bottom : top)[0] = Words(shuffle<lane_picks::alternate_in_groups<0>>(front, back));
    (row ? bottom : top)[1] = Words(shuffle<lane_picks::alternate_in_groups<1>>(front, back));
  }
}

// Group i of the result is the 16 bytes at offsets[4 * i].
AF_INLINE Floats gather_groups(const char* base, const uint32_t* offsets) {
#if defined(__AVX512F__)
  __m512 groups = _mm512_castps128_ps512(load<__m128>(base + offsets[0]));
  groups = _mm512_insertf32x4(groups, load<__m128>(base + offsets[4]), 1);
  groups = _mm512_insertf32x4(groups, load<__m128>(base + offsets[8]), 2);
  return _mm512_insertf32x4(groups, load<__m128>(base + offsets[12]), 3);
#elif defined(__AVX2__)
  return _mm256_insertf128_ps(_mm256_castps128_ps256(load<__m128>(base + offsets[0])),
                              load<__m128>(base + offsets[4]), 1);
#else
  return load<Floats>(base + offsets[0]);
#endif
}

AF_INLINE Words gather_word(const char* base, const uint32_t* offsets) {
  base = opaque(base), offsets = opaque(offsets);
#if defined(__AVX2__)
  const auto word = [&](int lane) __attribute__((always_inline)) {
    return _mm256_set1_ps(load<float>(base + offsets[lane]));
  };
  const auto eight = [&](int lane) __attribute__((always_inline)) {
    const __m256 a = _mm256_blend_ps(word(lane), word(lane + 1), 0x02);
    const __m256 b = _mm256_blend_ps(word(lane + 2), word(lane + 3), 0x08);
    const __m256 c = _mm256_blend_ps(word(lane + 4), word(lane + 5), 0x20);
    const __m256 d = _mm256_blend_ps(word(lane + 6), word(lane + 7), 0x80);
    return _mm256_blend_ps(_mm256_blend_ps(a, b, 0x0c), _mm256_blend_ps(c, d, 0xc0), 0xf0);
  };
#if defined(__AVX512F__)
  return Words(_mm512_insertf32x8(_mm512_castps256_ps512(eight(0)), eight(8), 1));
#else
  return Words(eight(0));
#endif
#else
  return Words{load<uint32_t>(base + offsets[0]), load<uint32_t>(base + offsets[1]),
               load<uint32_t>(base + offsets[2]), load<uint32_t>(base + offsets[3])};
#endif
}

}  // namespace augfuse::AUGFUSE_SIMD
