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
  // Where a part lies in an image: the whole first, if included, then tiles in row-major order.
  Window part(int index, Size image) const;
  void require_fits(Size image, int64_t sample) const;

  // Allocates the outputs for images that will have the type, size and layout of `image`.
  // Returns one batch per part.
  std::vector<Batch> allocate(Outputs& outputs, const OutputSpec& image) const;
};

void grid_split(const Context& context, const Batch& images, const Grid& grid);

}  // namespace augfuse
