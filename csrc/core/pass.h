// A pass reads a window on one image, samples it once, changes the values and stores them once.
#pragma once

#include <vector>

#include "core/map.h"
#include "core/packed_pass.h"

namespace augfuse {

struct Pass {
  explicit Pass(Size input) : view(whole(input)), size(input) {}

  Window view;
  std::optional<Resampling> resampling;  // excludes maps
  std::vector<Map> maps;                 // in the order of the steps
  std::vector<PixelOp> operations;
  std::vector<float> table;  // numbers that the operations point into
  Size size;                 // of the output
  // If set, elements are copied bit for bit, and this lies beyond a constant border.
  std::optional<double> exact_fill;

  bool is_only_a_view() const { return !resampling && maps.empty() && operations.empty(); }
  // By nearest only if every map asks for that.
  Interpolation interpolation() const;

  // Crops or mirrors the output, at no cost.
  void look_through(const Window& window);
  // For a pass that is still only a view.
  void resize(Size to);
  // For a pass without a resize or operations.
  void add(Map map);
};

}  // namespace augfuse
