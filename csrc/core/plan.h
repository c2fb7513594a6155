// Passes that may all run at once, packed for the kernels.
#pragma once

#include "core/pass.h"

namespace augfuse {

struct Plan {
  std::vector<PackedPass> passes;
  std::vector<PackedPass> measured;  // the images to measure first, as `in`
  std::vector<size_t> measuring;     // for each without a table of its own, the pass that reads it
  std::vector<PackedMap> maps;
  std::vector<Knot<double>> knots;
  std::vector<PixelOp> operations;
  std::vector<float> numbers;
  std::vector<PackedPart> parts;

  // Adds the pass for each frame.
  void add(const Clip& in, const Clip& out, const Pass& pass);
  // The same for a pass that `can_read_canvas`. `shape` is the canvas without any data.
  void add(const Canvas& canvas, const Clip& shape, const Clip& out, const Pass& pass);
  // For a pass that blends. The partner is laid out as `in` is.
  void add_blend(const Clip& in, const Clip& partner, const Clip& out, const Pass& pass);
  // Copies `in` to `out` from (left, top) on, and sets all else to `fill`. Any type will do.
  void add_padded(const Clip& in, int left, int top, const Clip& out, double fill);
  void add_fill(const Clip& out, double fill);
  // Measures one channel of a volume into `table`, which outlives the plan.
  void add_moments(const Clip& in, float* table);

  Tables tables() {
    return {maps.data(), knots.data(), operations.data(), numbers.data(), parts.data()};
  }

 private:
  void add_by_quarters(const Canvas& canvas, const Clip& out, const Pass& pass);
};

}  // namespace augfuse
