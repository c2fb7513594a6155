// What one volume drew. Its mask shares the maps.
#pragma once

#include <optional>
#include <variant>

#include "core/pixel_ops.h"
#include "recipe/volumes/filter.h"

namespace augfuse {

inline constexpr double kLeastSpacing = 1e-9, kMostSpacing = 1e9;

// What a draw may know of a volume.
struct GivenVolume {
  Extent extent;
  int channels = 1;
  Triple spacing = {1, 1, 1};
  // On the host: its mask, and what `count_foreground` found in that.
  std::optional<Clip> mask = {};
  std::optional<std::vector<double>> foreground = {};
  double mask_fill = 0;
};

// Fills the lines that `MeasuredLine`s read, from `first` on in a table of the channel's.
struct Measuring {
  int first;

  MeasuredLine line(MeasuredLine::Use use) const { return {first + use * MeasuredLine::kNumbers}; }
};

class DrawnVolume {
 public:
  struct Action {
    std::variant<VolumeMap, VolumeFilter, PixelOp, Measuring> what;
    std::optional<int> channel;  // if it is not for all
  };

  explicit DrawnVolume(GivenVolume volume)
      : given(std::move(volume)), extent(given.extent), spacing(given.spacing) {}

  const GivenVolume given;
  Extent extent;  // so far
  Triple spacing;
  std::vector<Action> actions;  // in the order of the steps
  int measured_numbers = 0;
  std::optional<int> channel;  // that is being drawn for

  // Neighbouring maps become one, up to a patch or a resize, so that nothing is lost between them.
  void add(const VolumeMap& map);
  void add(const VolumeFilter& filter) { push(filter); }
  void add(const PixelOp& operation) { push(operation); }
  Measuring measure();

  // Where a voxel of the input now lies, but for the warps that a patch would take in.
  Triple place_of(const Extent& voxel) const;
  // `patch` only shifts. The warps just before it act about its centre instead of the volume's, and
  // leave `in_sight`, which `place_of` gave, on one of its voxels.
  void add_patch(const VolumeMap& patch, const std::optional<Triple>& in_sight);

 private:
  void push(decltype(Action::what) what);

  // If the last action is a map that others may join: that map without its warps.
  std::optional<Affine3> open_;
};

}  // namespace augfuse
