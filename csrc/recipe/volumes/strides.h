// One channel of a volume, as three axes with a stride each.
#pragma once

#include <memory>

#include "core/plan.h"
#include "recipe/volumes/map.h"

namespace augfuse {

using Strides = std::array<int64_t, 3>;

Strides strides_of(const Clip& clip);
Clip clip_at(Image first, const Extent& extent, const Strides& strides);

// The CPU is slow along an axis whose voxels lie far apart, as in an array in Fortran's order. If
// they are neighbours along another axis, this adds a quick copy in which they are along `axis`,
// and returns that. Otherwise it returns `clip`.
Clip add_reordering(Plan& plan, const Clip& clip, int axis, std::unique_ptr<char[]>& memory);

}  // namespace augfuse
