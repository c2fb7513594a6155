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

// Hides how a pointer was made, or the compiler would add its parts to every offset anew, and spill
// offsets that it could simply load again.
template <class T>
AF_INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

// Loads eight bytes per lane, into the low and the high word.
AF_INLINE void gather_two_words(const char* base, const uint32_t* offsets, Words& low,
                                Words& high) {
  base = opaque(base), offsets = opaque(offsets);
  // Lanes 0 and 1 of each group of four go to `front`, and 2 and 3 to `back`, so that one shuffle
  // within groups sorts them.
  const auto gather = [&](const uint32_t* at) __attribute__((always_inline)) {
#if defined(__AVX512F__)
    __m512d words = _mm512_set1_pd(load<double>(base + at[0]));
    AF_UNROLL
    for (int slot = 1; slot < 8; ++slot) {
      asm("vbroadcastsd %1, %0%{%2%}"
          : "+v"(words)
          : "m"(*reinterpret_cast<const char (*)[8]>(base + at[slot / 2 * 4 + slot % 2])),
            "Yk"(__mmask8(1 << slot)));
    }
    return Floats(words);
#elif defined(__AVX2__)
    const auto word = [&](int lane) __attribute__((always_inline)) {
      return _mm256_set1_pd(load<double>(base + at[lane]));
    };
    return Floats(_mm256_blend_pd(_mm256_blend_pd(word(0), word(1), 0b0010),
                                  _mm256_blend_pd(word(4), word(5), 0b1000), 0b1100));
#else
    return Floats(DoubleBits{load<uint64_t>(base + at[0]), load<uint64_t>(base + at[1])});
#endif
  };
  const Floats front = gather(offsets), back = gather(offsets + 2);
  low = Words(shuffle<lane_picks::alternate_in_groups<0>>(front, back));
  high = Words(shuffle<lane_picks::alternate_in_groups<1>>(front, back));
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
