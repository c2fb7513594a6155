#pragma once

#include <bit>
#include <cstring>

#include "core/image.h"

namespace augfuse {

// Calls body(bits, y, first, end) for each run of one value in a row. Masks have long runs, so they
// are compared a word at a time.
template <class Body>
void for_each_run(const Image& mask, Body body) {
  with_element_size(info(mask.type).size, [&]<class T>(T) {
    constexpr int kPerWord = sizeof(uint64_t) / sizeof(T);
    const int width = mask.size.width;
    const int64_t stride = mask.stride_x;
    for (int y = 0; y < mask.size.height; ++y) {
      const T* row = mask.at<T>(y);
      for (int first = 0, end = 1; first < width; first = end++) {
        for (uint64_t words[2]; stride == 1 && end + kPerWord <= width; end += kPerWord) {
          std::memcpy(&words[0], row + end - 1, sizeof(uint64_t));
          std::memcpy(&words[1], row + end, sizeof(uint64_t));
          if (words[0] == words[1]) continue;
          end += std::countr_zero(words[0] ^ words[1]) / (8 * sizeof(T));
          break;
        }
        while (end < width && row[end * stride] == row[first * stride]) ++end;
        body(uint64_t{row[first * stride]}, y, first, end);
      }
    }
  });
}

}  // namespace augfuse
