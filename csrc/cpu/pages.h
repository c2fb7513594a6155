#pragma once

#include <sys/mman.h>

#include <cstdint>

namespace augfuse::cpu {

// Asks for huge pages in a large new output, as NumPy does for its own arrays. Faulting in small
// ones can cost more than the kernel that fills them. It is only advice, so failure is harmless.
inline void prefer_huge_pages(void* data, uint64_t bytes) {
  constexpr uintptr_t kHugePage = 2 << 20;
  if (bytes < 2 * kHugePage) return;
  const auto start = reinterpret_cast<uintptr_t>(data);
  const uintptr_t begin = (start + kHugePage - 1) & -kHugePage, end = (start + bytes) & -kHugePage;
  madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
}

}  // namespace augfuse::cpu
