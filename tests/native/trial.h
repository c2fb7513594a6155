// Runs an operator on every back end, between guard pages, and checks that they agree.
#pragma once

#include <memory>

#include "core/context.h"

namespace augfuse::testing {

void check(bool condition, std::string_view what);

// An array whose first or last byte touches a page that cannot be read or written.
class GuardedArray {
 public:
  // `strides` may be negative or zero.
  GuardedArray(DType type, Shape shape, Shape strides, bool guard_after);

  Tensor tensor;
  std::span<uint8_t> bytes;

 private:
  std::shared_ptr<void> mapping_;
};

struct Trial {
  const GuardedArray& input;
  Layout layout;
  std::function<void(const Context&, const Batch&)> apply;
  bool guard_after;
  // How far the CUDA result may be from the CPU's, if the parameters are tame enough to say.
  std::optional<double> cuda_tolerance;

  // Returns false if the operator refused its input, as it then must on every back end.
  bool run() const;
};

}  // namespace augfuse::testing
