// Separable filters of volumes. Each output has weights of its own, with the border folded in, so
// that one kernel blurs, resizes and lowers the resolution.
#pragma once

#include "recipe/volumes/map.h"

namespace augfuse {

// Along one axis, output i is the sum of `count` inputs from `firsts[i]` on, each with its weight.
struct AxisTaps {
  int count = 0;
  std::vector<int> firsts;
  std::vector<float> weights;

  static AxisTaps of_nothing(int length);
  // The line is mirrored about its outer voxels.
  static AxisTaps of_gaussian(int length, double sigma);
  // Linear, and wider as it shrinks.
  static AxisTaps of_resize(int from, int to);
  // To `coarse` voxels by nearest, and back linearly.
  static AxisTaps of_low_resolution(int length, int coarse);
};

struct VolumeFilter {
  std::array<AxisTaps, 3> axes;

  Extent to() const;
  // As those of `VolumeMap`.
  Box reach() const;
  void read_only(const Box& box);
  void give_only(const Box& box);
};

}  // namespace augfuse
