// Turns a fuzzer's bytes into decisions.
#pragma once

#include <limits>

#include "core/tensor.h"

namespace augfuse::testing {

class Choices {
 public:
  explicit Choices(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  int below(int count) { return (next_ < bytes_.size() ? bytes_[next_++] : 0) % count; }
  template <class T>
  T among(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }
  // Mostly within the range, and now and then something extreme.
  double number(double low, double high, int rarity = 64) {
    if (below(rarity) != 1) return low + (high - low) * below(256) / 255;
    using Limits = std::numeric_limits<double>;
    return among({0.0, 1e-45, 1e-9, 0.5, 1.0, 90.0, 32768.0, 3e9, 1e15, 1e29, 1e300,
                  Limits::infinity(), Limits::quiet_NaN()}) *
           among({1, -1});
  }
  std::vector<double> numbers(int count, double low, double high) {
    std::vector<double> values(count);
    for (double& value : values) value = number(low, high, 256);
    return values;
  }
  std::optional<Shape> size() {
    return below(2) ? std::optional(Shape{below(70), below(4) ? below(70) : 250 + below(20)})
                    : std::nullopt;
  }

 private:
  std::span<const uint8_t> bytes_;
  size_t next_ = 0;
};

// Puts a number for each <low high> in the text, a whole one for <#low high>, and one of the words
// for <this|that>.
std::string filled_in(Choices& choose, std::string_view text);

// A recipe's program, which is mostly valid.
std::string any_program(Choices& choose);

}  // namespace augfuse::testing
