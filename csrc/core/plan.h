// Passes that may all run at once, packed for the kernels.
#pragma once

#include "core/pass.h"

namespace augfuse {

struct Plan {
  std::vector<PackedPass> passes;
  std::vector<PackedPass> measured;  // the images to measure first, as `in`
  std::vector<size_t> measuring;     // for each of those, the pass that reads the result
  std::vector<PackedMap> maps;
  std::vector<Knot<double>> knots;
  std::vector<PixelOp> operations;
  std::vector<float> numbers;

  // Adds the pass for each frame.
  void add(const Clip& in, const Clip& out, const Pass& pass);
  Tables tables() { return {maps.data(), knots.data(), operations.data(), numbers.data()}; }
};

}  // namespace augfuse
