#pragma once

#include "core/context.h"

namespace augfuse {

inline constexpr int kMaxTiles = 4096;

struct Grid {
  int rows, cols;
  std::optional<Size> size;
  bool include_whole, stack;

  // Throws unless the arguments make a grid.
  static Grid make(int64_t rows, int64_t cols, const std::optional<Shape>& size, bool include_whole,
                   bool stack);

  int parts() const { return rows * cols + include_whole; }
  int outputs() const { return stack ? 1 : parts(); }
  // The top, bottom, left and right of a part: the whole image first, if included, then the tiles
  // in row-major order. `Int` may also stand for a size that torch.compile keeps symbolic.
  template <class Int>
  std::array<Int, 4> edges(int index, Int height, Int width) const {
    if (include_whole && index == 0) return {height * 0, height, width * 0, width};
    const int row = (index - include_whole) / cols, col = (index - include_whole) % cols;
    return {height * row / rows, height * (row + 1) / rows, width * col / cols,
            width * (col + 1) / cols};
  }
  Window part(int index, Size image) const;
  void require_fits(Size image, int64_t sample) const;

  // Allocates the outputs for images that will have the type, size and layout of `image`.
  // Returns one batch per part.
  std::vector<Batch> allocate(Outputs& outputs, const OutputSpec& image) const;
};

void grid_split(const Context& context, const Batch& images, const Grid& grid);

}  // namespace augfuse
