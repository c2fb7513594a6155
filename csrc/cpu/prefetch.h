#pragma once

#include "core/lanes.h"

namespace augfuse {

inline constexpr int kCacheLine = 64;

// Into the L1 cache, or only as far as the L2. The address may lie outside the image.
template <int locality = 3>
AF_INLINE void prefetch(const void* base, int64_t bytes) {
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(base) + bytes), 0,
                     locality);
}
AF_INLINE void prefetch_far(const void* base, int64_t bytes) { prefetch<2>(base, bytes); }

}  // namespace augfuse
