// Logarithms and powers of two from additions and multiplications alone, so that every
// instruction set of a CPU gives the same bits.
#pragma once

#include "core/lanes.h"

namespace augfuse {

// A positive float to divide by, with what `log2_ratio` needs of it.
struct Divisor {
  float value, reciprocal;
  int32_t pivot;  // the bits of value / sqrt(2)
};

AF_INLINE Divisor make_divisor(float value) {
  return {value, 1.0f / value, bit_cast<int32_t>(value * 0.70710678f)};
}

// log2(x / divisor) for a positive normal x. The quotient is never rounded, so the relative error
// stays under 4e-7 even as x nears the divisor, where a large gamma would magnify it.
template <class F>
AF_INLINE F log2_ratio(F x, const Divisor& divisor) {
  const auto bits = bit_cast<IntLanes<F>>(x);
  const auto octaves = (bits - divisor.pivot) >> 23;
  const F t = (bit_cast<F>(bits - (octaves << 23)) - divisor.value) * divisor.reciprocal;
  const F t2 = t * t;
  const F low = (1.44269490f - 0.72135276f * t) + t2 * (0.48092401f - 0.36024162f * t);
  const F high = (0.28707650f - 0.24882810f * t) + t2 * (0.23420313f - 0.14617053f * t);
  return convert<F>(octaves) + t * (low + (t2 * t2) * high);
}

// min(2^y, 1), with a relative error under 4e-7. It is 0 below 2^-126.
template <class F>
AF_INLINE F exp2_up_to_one(F exponent) {
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
  return __saturatef(exponent);
#else
  const F y = clamp_or_low(exponent, -126, 0);
  const F shifted = y + kRoundingShift;
  const F t = y - (shifted - kRoundingShift);
  const F t2 = t * t;
  const F tail = (0.24022348f + 0.055503570f * t) + t2 * (0.0096663740f + 0.0013390867f * t);
  const F octave = bit_cast<F>((bit_cast<IntLanes<F>>(shifted) << 23) + 0x3f800000);
  return exponent > -126.0f ? ((1.0f + 0.69314718f * t) + t2 * tail) * octave : F{};
#endif
}

// log2(x) to the last few bits, for a positive normal x. `Bits` has one uint64_t per lane.
template <class Bits = uint64_t, class D>
AF_INLINE D log2_precise(D x) {
  constexpr uint64_t kOne = 0x3ff0000000000000, kSqrtHalf = 0x3fe6a09e667f3bcd;
  constexpr uint64_t kTwoToThe52 = 0x4330000000000000;
  const Bits bits = bit_cast<Bits>(x);
  const Bits biased = (bits + (kOne - kSqrtHalf)) >> 52;
  const D octaves = bit_cast<D>(biased | kTwoToThe52) - (0x1p52 + 1023);
  const D fraction = bit_cast<D>(bits - (biased << 52) + kOne);

  // The series of 2 atanh(z) / ln 2.
  const D z = quotient(fraction - 1.0, fraction + 1.0);
  const D z2 = z * z;
#ifdef __CUDA_ARCH__
  D series = 1.0 / 19;  // one constant a step, which takes no registers
  AF_UNROLL
  for (int power = 17; power > 0; power -= 2) series = series * z2 + 1.0 / power;
#else
  const D z4 = z2 * z2, z8 = z4 * z4;
  const D low = (1.0 + z2 * (1.0 / 3)) + z4 * (1.0 / 5 + z2 * (1.0 / 7));
  const D middle = (1.0 / 9 + z2 * (1.0 / 11)) + z4 * (1.0 / 13 + z2 * (1.0 / 15));
  const D high = 1.0 / 17 + z2 * (1.0 / 19);
  const D series = low + z8 * (middle + z8 * high);
#endif
  return octaves + (z * 2.8853900817779268) * series;
}

}  // namespace augfuse
