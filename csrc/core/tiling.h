// Where overlapping tiles lie, as MONAI's sliding window places them.
#pragma once

#include "core/image.h"

namespace augfuse {

// Along one axis. Tiles start `step` apart, and the last moves back inside. An image shorter than a
// tile lies in the middle of its only one.
struct TileAxis {
  int extent, size, step;

  AF_INLINE int count() const { return extent > size ? divide_up(extent - size, step) + 1 : 1; }
  AF_INLINE int origin(int index) const {
    return extent > size ? lesser(index * step, extent - size) : -((size - extent) / 2);
  }
  // Of the tiles that hold a pixel.
  AF_INLINE int first_over(int pixel) const { return pixel < size ? 0 : (pixel - size) / step + 1; }
  AF_INLINE int last_over(int pixel) const {
    return pixel >= extent - size ? count() - 1 : pixel / step;
  }
};

// Each pixel is the weighted mean of the tiles over it. The pass's input is the first tile, and its
// table has a weight for each column of a tile and then for each row.
struct Merging {
  TileAxis x = {}, y = {};
  int64_t stride_tile = 0;
  bool divides = true;  // if not, it is the weighted sum

  // So that the corners of a Gaussian still count.
  static constexpr float kLeastWeight = 1e-3f;

  template <class F>
  AF_INLINE static F weight(F of_column, float of_row) {
    return greater(of_column * of_row, splat<F>(kLeastWeight));
  }
  AF_INLINE int64_t offset_of(int row, int column) const {
    return (int64_t{row} * x.count() + column) * stride_tile;
  }
};

}  // namespace augfuse
