// Finds the damage that a GPU's decoder would paint over without a word.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <string_view>

#include "jpeg/decoder.h"

namespace augfuse::jpeg {

// As `require_sound`. Reading every code is most of the work of decoding, so the files that passed
// are remembered by their hash, and later epochs only hash them. A forgotten one is read again.
inline void require_sound_once(std::string_view bytes) {
  constexpr size_t kBuckets = 1 << 20, kWays = 4;  // 32 MiB, which the system maps as it is used
  static std::array<std::atomic<size_t>, kWays> passed[kBuckets];
  const size_t hash = std::hash<std::string_view>{}(bytes);
  auto& bucket = passed[hash % kBuckets];
  std::atomic<size_t>* place = &bucket[hash / kBuckets % kWays];
  for (std::atomic<size_t>& known : bucket) {
    if (known == hash) return;
    if (known == 0) place = &known;
  }
  require_sound(bytes);
  *place = hash;
}

}  // namespace augfuse::jpeg
