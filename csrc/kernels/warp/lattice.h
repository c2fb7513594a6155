// Maps a strip of up to kSpanPixels columns through a map whose curve is a lattice.
#pragma once

#include "kernels/warp/spline_tile.h"

namespace augfuse::AUGFUSE_SIMD {

// Fills the strip with where the output pixels from (left, top) on sample the input.
void map_pixels_by_lattice(const PackedMap& map, const Knot<double>* knots, int left, int top,
                           const PositionTile& strip);
// Replaces the positions in the strip.
void map_positions_by_lattice(const PackedMap& map, const Knot<double>* knots,
                              const PositionTile& strip);

}  // namespace augfuse::AUGFUSE_SIMD
