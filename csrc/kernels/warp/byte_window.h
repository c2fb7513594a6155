// Under a mild warp, a vector's pixels lie close together. A small window around them then fits in
// four registers, from which AVX-512 VBMI picks all their taps at once, in place of 32 loads.
#pragma once

#include "core/image.h"
#include "cpu/vectors.h"

#ifdef __AVX512F__
namespace augfuse::AUGFUSE_SIMD {

class ByteWindow {
 public:
  static constexpr int kWidth = 32, kHeight = 8;

  // Centres it on the top-left taps, inside a plane no smaller than itself. Returns whether it then
  // holds all the taps.
  AF_INLINE bool place(const Ints& columns, const Ints& rows, Size plane, int64_t stride) {
    const int left = start_around(columns, kWidth, plane.width);
    const int top = start_around(rows, kHeight, plane.height);
    const Words x = Words(columns - left), y = Words(rows - top);
    corner_ = top * stride + left;
    const Words low_bytes = Words(lane_numbers() % 4) * 0x04040404;
    constexpr uint32_t kFourTaps = 1 << 8 | kWidth << 16 | (kWidth + 1) << 24;
    picks_ = Words(_mm512_shuffle_epi8(__m512i(y * kWidth + x), __m512i(low_bytes))) + kFourTaps;
    return !any_above(x, kWidth - 2, y, kHeight - 2);
  }

  // The bytes of each lane are its upper two taps, and then its lower two.
  AF_INLINE Words taps(const uint8_t* plane, int64_t stride) const {
    const uint8_t* from = plane + corner_;
    const __m512i upper = pick_from_four_rows(from, stride);
    const __m512i lower = pick_from_four_rows(from + 4 * stride, stride);
    return Words(_mm512_mask_blend_epi8(_mm512_movepi8_mask(__m512i(picks_)), upper, lower));
  }

 private:
  AF_INLINE static int start_around(const Ints& at, int length, int extent) {
    return lesser(greater((at[0] + at[kLanes - 1] - (length - 3)) >> 1, 0), extent - length);
  }

  AF_INLINE __m512i pick_from_four_rows(const uint8_t* from, int64_t stride) const {
    const auto two_rows = [=](int row) __attribute__((always_inline)) {
      return _mm512_inserti64x4(_mm512_castsi256_si512(load<__m256i>(from + row * stride)),
                                load<__m256i>(from + (row + 1) * stride), 1);
    };
    // In assembly, since this file is compiled for processors without VBMI too.
    __m512i bytes = two_rows(0);
    asm("vpermt2b %2, %1, %0" : "+v"(bytes) : "v"(picks_), "v"(two_rows(2)));
    return bytes;
  }

  Words picks_;
  int64_t corner_;
};

}  // namespace augfuse::AUGFUSE_SIMD
#endif
