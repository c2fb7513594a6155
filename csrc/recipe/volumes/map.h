// The geometry of volumes. Axes are in the order depth, height, width, and voxels' centres lie at
// whole numbers.
#pragma once

#include <array>
#include <vector>

#include "core/tensor.h"

namespace augfuse {

inline constexpr int kMaxVolumeSide = 4096;
inline constexpr int64_t kMaxVoxels = 1 << 30;

using Extent = std::array<int, 3>;
using Triple = std::array<double, 3>;

inline int64_t voxels_in(const Extent& extent) {
  return int64_t{extent[0]} * extent[1] * extent[2];
}
inline Extent extent_of(const Clip& clip) {
  return {int(clip.frames), clip.first.size.height, clip.first.size.width};
}
std::string to_string(const Extent& extent);
// Throws unless three sides are within the limits.
Extent checked_extent(const Shape& sides, std::string_view what);
Triple centre_of(const Extent& extent);

struct Box {
  Extent first, extent;

  // Where a box that is given within this one lies.
  Box then(const Box& inner) const;
  Box around(const Box& other) const;
};

struct Affine3 {
  std::array<Triple, 3> rows = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  Triple shift = {};

  static Affine3 of_shift(const Extent& voxels);
  Triple linear(const Triple& step) const;
  Triple operator()(const Triple& place) const;
  Affine3 after(const Affine3& first) const;
  Affine3 inverse() const;
  // The same but for its shift, which makes it take `from` to `to`.
  Affine3 anchored(const Triple& from, const Triple& to) const;
};

// Moves the place that a voxel reads by shift * sin(2 pi (frequency . voxel + phase)).
struct Wave {
  Triple frequency;
  double phase;
  Triple shift;
};

// From a voxel of the output to its place in the input.
struct VolumeMap {
  enum class Kind {
    kExact,  // it only shifts, mirrors and turns by quarters
    kWarp,
    kResize,
  };

  Extent from, to;
  Affine3 affine = {};
  Kind kind = Kind::kExact;
  std::vector<Wave> waves = {};
  float fill = 0;
  bool has_own_fill = false;

  static VolumeMap of_resize(const Extent& from, const Extent& to);

  // Whether it is exact, and reads nothing beyond its input.
  bool is_view() const;
  // One map for both. Nothing is lost between them, and only one may have waves.
  void append(const VolumeMap& next);
  // The voxels that it reads, or the nearest one if it reads none.
  Box reach() const;
  // It is given only this much of its input, or asked for only this much of its output.
  void read_only(const Box& box);
  void give_only(const Box& box);
};

}  // namespace augfuse
