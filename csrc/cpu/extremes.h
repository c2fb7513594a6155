#pragma once

#include "core/watch.h"
#include "cpu/vectors.h"

namespace augfuse::AUGFUSE_SIMD {

// The least and the most of each lane so far. NaN is passed over.
struct Extremes {
  Floats least = splat<Floats>(__builtin_inff()), most = splat<Floats>(-__builtin_inff());

  AF_INLINE void add(Floats values) { least = lesser(values, least), most = greater(values, most); }
  AF_INLINE void add(const Extremes& other) {
    least = lesser(other.least, least), most = greater(other.most, most);
  }

  AF_INLINE bool suit(const Watch& watch) const {
    const Ints is_outside = (least < watch.low) | (most > watch.high);
    uint64_t words[sizeof is_outside / sizeof(uint64_t)], any = 0;
    memcpy(words, &is_outside, sizeof words);
    AF_UNROLL
    for (uint64_t word : words) any |= word;
    return !any;
  }
};

}  // namespace augfuse::AUGFUSE_SIMD
