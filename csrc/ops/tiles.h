// Cuts an image into overlapping tiles of one size, and puts such tiles together again.
#pragma once

#include "core/context.h"
#include "core/tiling.h"

namespace augfuse {

inline constexpr int kMaxOverlappingTiles = 1 << 20;

struct Tiling {
  TileAxis x, y;

  // `overlap` is a share of the tile below 1, and else whole pixels. Throws unless it makes tiles.
  Tiling(Size image, Size tile, double overlap);

  int count() const { return x.count() * y.count(); }
  // The tiles are in row-major order.
  int left_of(int index) const { return x.origin(index % x.count()); }
  int top_of(int index) const { return y.origin(index / x.count()); }
};

// For each column of a tile and then for each row. A pixel's is `Merging::weight` of its two.
std::vector<float> window_weights(Size tile, std::string_view window);

void tile(const Context& context, const Batch& images, Size size, double overlap, double fill);

// Each clip of `tiles` is the first of `count`. The window "sum" adds them up.
void merge(const Context& context, const Batch& tiles, int64_t count, Size image, double overlap,
           std::string_view window);

}  // namespace augfuse
