// Where a mask has classes above 0.
#pragma once

#include "core/random.h"
#include "recipe/volumes/drawn_volume.h"

namespace augfuse {

inline constexpr int kForegroundColumns = 3;

// Rows of (class, slice, voxels), end to end and in order. With them, a draw reads only one slice.
std::vector<double> count_foreground(const Clip& mask);

// Any class but the fill with equal chance, and then any of its voxels.
std::optional<Extent> draw_foreground_voxel(const GivenVolume& volume, RandomStream& random);

}  // namespace augfuse
