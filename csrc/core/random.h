// Counter-based random numbers: each is a pure function of a key and a position.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace augfuse {

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), with words paired low first.
constexpr std::array<uint64_t, 2> philox(uint64_t key, uint64_t counter_low,
                                         uint64_t counter_high) {
  uint32_t a = counter_low, b = counter_low >> 32, c = counter_high, d = counter_high >> 32;
  uint32_t key_low = key, key_high = key >> 32;
  for (int round = 0; round < 10; ++round, key_low += 0x9e3779b9, key_high += 0xbb67ae85) {
    const uint64_t first = uint64_t{a} * 0xd2511f53, second = uint64_t{c} * 0xcd9e8d57;
    a = (second >> 32) ^ b ^ key_low;
    b = second;
    c = (first >> 32) ^ d ^ key_high;
    d = first;
  }
  return {a | uint64_t{b} << 32, c | uint64_t{d} << 32};
}

// The numbers of one stream under a key. Streams never overlap.
class RandomStream {
 public:
  RandomStream(uint64_t key, uint64_t stream) : key_(key), stream_(stream) {}

  uint64_t bits() { return philox(key_, position_++, stream_)[0]; }
  // In [0, 1).
  double next() { return (bits() >> 11) * 0x1p-53; }
  void skip() { ++position_; }
  double uniform(double low, double high) { return low + (high - low) * next(); }
  double log_uniform(double low, double high) {
    return std::exp(uniform(std::log(low), std::log(high)));
  }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - next()));
    return radius * std::cos(2 * std::numbers::pi * next());
  }
  // Both ends included.
  int integer(int low, int high) { return low + static_cast<int>(next() * (high - low + 1)); }

 private:
  uint64_t key_, stream_, position_ = 0;
};

}  // namespace augfuse
