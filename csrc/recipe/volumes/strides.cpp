#include "recipe/volumes/strides.h"

#include <cstdlib>

#include "cpu/pages.h"

namespace augfuse {

Strides strides_of(const Clip& clip) {
  return {clip.stride_frame, clip.first.stride_y, clip.first.stride_x};
}

Clip clip_at(Image first, const Extent& extent, const Strides& strides) {
  first.size = {extent[1], extent[2]}, first.stride_y = strides[1], first.stride_x = strides[2];
  return {first, extent[0], strides[0]};
}

Clip add_reordering(Plan& plan, const Clip& clip, int axis, std::unique_ptr<char[]>& memory) {
  const Strides given = strides_of(clip);
  const Extent extent = extent_of(clip);
  int dense = axis;
  for (int other : {(axis + 1) % 3, (axis + 2) % 3}) {
    if (std::abs(given[other]) == 1 && extent[other] > 1) dense = other;
  }
  if (dense == axis || std::abs(given[axis]) == 1) return clip;

  const size_t bytes = voxels_in(extent) * info(clip.first.type).size;
  memory = std::make_unique_for_overwrite<char[]>(bytes);
  cpu::prefer_huge_pages(memory.get(), bytes);
  Image first = clip.first;
  first.data = memory.get();
  const int outer = 3 - axis - dense;
  Strides strides;
  strides[axis] = 1, strides[dense] = extent[axis];
  strides[outer] = int64_t{extent[axis]} * extent[dense];

  const auto as_slices = [&](const Image& image, const Strides& own) {
    return clip_at(image, {extent[outer], extent[dense], extent[axis]},
                   {own[outer], own[dense], own[axis]});
  };
  Pass copy({extent[dense], extent[axis]});
  copy.exact_fill = 0;
  plan.add(as_slices(clip.first, given), as_slices(first, strides), copy);
  return clip_at(first, extent, strides);
}

}  // namespace augfuse
