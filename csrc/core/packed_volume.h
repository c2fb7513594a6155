// What a kernel needs of a pass over one channel of a volume. The pass's `in` is the first slice,
// and its `out` has all slices one below the other. The larger records lie in the table of numbers.
#pragma once

#include "core/lanes.h"

namespace augfuse {

struct Slices {
  int64_t stride = 0;  // of the input
  int in_depth = 0, out_height = 0;
};

inline constexpr int kMostWaves = 6;

// From an output voxel to its place in the input. Axes are in the order depth, height, width.
struct alignas(16) PackedWarp {
  struct alignas(16) Form {
    float z, y, x, constant;

    template <class F>
    AF_INLINE F operator()(float at_z, float at_y, F at_x) const {
      return x * at_x + (z * at_z + y * at_y + constant);
    }
  };
  struct alignas(16) Limits {
    float low, high;   // of a place; beyond the voxels' centres if there is a fill
    float last_first;  // of the two neighbours
    float has_second;  // 0 for a side of one voxel
  };
  struct alignas(16) Wave {
    Form turns;
    float shift[3];
  };

  Form places[3];
  Limits limits[3];
  float fill;
  int wave_count;
  Wave waves[kMostWaves];
};

// Along each axis, an output is a weighted sum of `count` inputs in a row.
struct alignas(16) PackedFilter {
  struct alignas(16) Taps {
    int count;
    int firsts, weights;  // where those of all outputs lie in the table of numbers
  };
  Taps axes[3];
};

}  // namespace augfuse
