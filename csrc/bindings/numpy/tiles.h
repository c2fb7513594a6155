// Where tiles lie, for shapes and gradients in Python.
#pragma once

#include "bindings/numpy/front.h"

namespace augfuse::numpy {

// An int, or a size that torch.compile keeps symbolic.
struct AnyInt {
  py::object value;

  AnyInt operator*(int factor) const { return {value * py::int_(factor)}; }
  AnyInt operator/(int divisor) const { return {value.attr("__floordiv__")(divisor)}; }
};

inline py::list grid_edges(py::object height, py::object width, int64_t rows, int64_t cols,
                           bool include_whole) {
  const Grid grid = Grid::make(rows, cols, {}, include_whole, false);
  py::list parts;
  for (int index = 0; index < grid.parts(); ++index) {
    const auto [top, bottom, left, right] = grid.edges(index, AnyInt{height}, AnyInt{width});
    parts.append(py::make_tuple(top.value, bottom.value, left.value, right.value));
  }
  return parts;
}

inline py::array_t<int64_t> tile_origins(const Shape& image, const Shape& size, double overlap) {
  const Tiling tiling(*parse_size(image), *parse_size(size), overlap);
  py::array_t<int64_t> origins(Shape{tiling.count(), 2});
  for (int index = 0; index < tiling.count(); ++index) {
    origins.mutable_at(index, 0) = tiling.left_of(index);
    origins.mutable_at(index, 1) = tiling.top_of(index);
  }
  return origins;
}

// What each pixel of a tile counts for in a merge.
inline py::array_t<float> tile_weights(const Shape& size, const std::string& window) {
  const auto [height, width] = *parse_size(size);
  const std::vector<float> weights = window_weights({height, width}, window);
  py::array_t<float> plane(size);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x)
      plane.mutable_at(y, x) = Merging::weight(weights[x], weights[width + y]);
  }
  return plane;
}

}  // namespace augfuse::numpy
