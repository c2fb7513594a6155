// A pixel operation that changes nothing, but tells of values on another scale. As part of a pass
// it sees every value that is read, for the cost of two comparisons.
#pragma once

#include "core/lanes.h"
#include "core/reads.h"

namespace augfuse {

struct Watch {
  static constexpr Reads kReads = kValueOnly;
  struct Address {
    uint32_t halves[2];  // since an operation is aligned only as a word is
  };

  float low, high;
  Address alarm;  // of a float in host memory, which a GPU can write too

  static Watch of(float low, float high, float* alarm) {
    return {low, high, bit_cast<Address>(alarm)};
  }

  // Kernels first ask this of many values at once. NaN is not among the extremes.
  AF_INLINE bool allows(float least, float most) const { return !(least < low || most > high); }

  AF_INLINE void look_at(float value) const {
    if (allows(value, value) || !is_finite(value)) return;
#ifdef __CUDA_ARCH__
    *bit_cast<volatile float*>(alarm) = value;
#else
    __atomic_store(bit_cast<float*>(alarm), &value, __ATOMIC_RELAXED);
#endif
  }
};

}  // namespace augfuse
