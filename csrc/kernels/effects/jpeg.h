// What a baseline JPEG with half-size chroma loses, without its entropy coding, which loses
// nothing. The integers are chosen so that the result is libjpeg's in every byte. `I` is int32_t or
// a vector.
#pragma once

#include "kernels/effects/effects.h"

namespace augfuse {

inline constexpr int kBlockSide = 8;

template <class F>
AF_INLINE IntLanes<F> byte_of(F value, Levels levels) {
  return convert<IntLanes<F>>(255.0f * share_of(value, levels) + 0.5f);
}

template <class I>
AF_INLINE I within_a_byte(I value) {
  return lesser(greater(value, I{}), splat<I>(255));
}

// Plane 0 is luma, 1 is Cb and 2 is Cr.
template <class I>
AF_INLINE I plane_of(int plane, I red, I green, I blue) {
  constexpr int kChromaOffset = (128 << 16) + 32767;
  if (plane == 0) return (19595 * red + 38470 * green + 7471 * blue + 32768) >> 16;
  if (plane == 1) return ((blue << 15) - 11059 * red - 21709 * green + kChromaOffset) >> 16;
  return ((red << 15) - 27439 * green - 5329 * blue + kChromaOffset) >> 16;
}

template <class I>
AF_INLINE void colour_of(I luma, I cb, I cr, I& red, I& green, I& blue) {
  cb -= 128, cr -= 128;
  red = within_a_byte(luma + ((91881 * cr + 32768) >> 16));
  green = within_a_byte(luma + ((32768 - 22554 * cb - 46802 * cr) >> 16));
  blue = within_a_byte(luma + ((116130 * cb + 32768) >> 16));
}

// Neighbouring columns round the other way.
AF_INLINE int halved_chroma(int sum_of_four, int column) {
  return (sum_of_four + 1 + (column & 1)) >> 2;
}

// A chroma sample counts three quarters, and the next nearest a quarter, first down and then
// across. In a row of two samples or one, it counts alone.
struct ChromaTaps {
  int near, far;

  AF_INLINE ChromaTaps(int pixel, int extent, bool is_smooth)
      : near(pixel / 2),
        far(is_smooth ? clamped(near + (pixel & 1 ? 1 : -1), (extent + 1) / 2) : near) {}
};
AF_INLINE bool smooths_chroma(Size image) { return image.width > 4; }
AF_INLINE int doubled_chroma(int near, int far, int column) {
  return (3 * near + far + 8 - (column & 1)) >> 4;
}

// The cosine transform in 8192ths, each way. Its odd part is one symmetric matrix for both.
template <class I>
AF_INLINE void odd_part(const I (&in)[4], I (&out)[4]) {
  out[0] = 11363 * in[0] + 9633 * in[1] + 6437 * in[2] + 2260 * in[3];
  out[1] = 9633 * in[0] - 2259 * in[1] - 11362 * in[2] - 6436 * in[3];
  out[2] = 6437 * in[0] - 11362 * in[1] + 2261 * in[2] + 9633 * in[3];
  out[3] = 2260 * in[0] - 6436 * in[1] + 9633 * in[2] - 11363 * in[3];
}

template <int kBits, class I>
AF_INLINE I without_bits(I value) {
  return (value + (1 << (kBits - 1))) >> kBits;
}

template <int kBits, class I>
AF_INLINE void to_cosines(I (&x)[kBlockSide]) {
  const I sums[] = {x[0] + x[7], x[1] + x[6], x[2] + x[5], x[3] + x[4]};
  const I differences[] = {x[0] - x[7], x[1] - x[6], x[2] - x[5], x[3] - x[4]};
  const I outer = sums[0] + sums[3], inner = sums[1] + sums[2];
  const I a = sums[0] - sums[3], b = sums[1] - sums[2];
  const I even[] = {(outer + inner) * 8192, 10703 * a + 4433 * b, (outer - inner) * 8192,
                    4433 * a - 10704 * b};
  I odd[4];
  odd_part(differences, odd);
  AF_UNROLL
  for (int i = 0; i < 4; ++i)
    x[2 * i] = without_bits<kBits>(even[i]), x[2 * i + 1] = without_bits<kBits>(odd[i]);
}

template <int kBits, class I>
AF_INLINE void from_cosines(I (&x)[kBlockSide]) {
  const I outer = (x[0] + x[4]) * 8192, inner = (x[0] - x[4]) * 8192;
  const I a = 10703 * x[2] + 4433 * x[6], b = 4433 * x[2] - 10704 * x[6];
  const I even[] = {outer + a, inner + b, inner - b, outer - a}, given[] = {x[1], x[3], x[5], x[7]};
  I odd[4];
  odd_part(given, odd);
  AF_UNROLL
  for (int i = 0; i < 4; ++i)
    x[i] = without_bits<kBits>(even[i] + odd[i]), x[7 - i] = without_bits<kBits>(even[i] - odd[i]);
}

// A block goes through these three in turn: along its rows, down its columns, and along its rows.
template <class I>
AF_INLINE void encode_row(I (&x)[kBlockSide]) {
  AF_UNROLL
  for (I& value : x) value -= 128;
  to_cosines<11>(x);
}

// quantiser(i) is that of the column's i-th coefficient, which is eight times too large.
template <class F, class I, class Quantiser>
AF_INLINE void quantise_column(I (&x)[kBlockSide], Quantiser quantiser) {
  to_cosines<15>(x);
  AF_UNROLL
  for (int i = 0; i < kBlockSide; ++i) {
    const F step = quantiser(i), size = magnitude(convert<F>(x[i]));
    const I kept = convert<I>(quotient(size + 4.0f * step + 0.5f, 8.0f * step)) * convert<I>(step);
    x[i] = x[i] < 0 ? -kept : kept;
  }
  from_cosines<11>(x);
}

template <class I>
AF_INLINE void decode_row(I (&x)[kBlockSide]) {
  from_cosines<18>(x);
  AF_UNROLL
  for (I& value : x) value = within_a_byte(value + 128);
}

}  // namespace augfuse
