#include "recipe/volumes/drawn_volume.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace augfuse {

void DrawnVolume::push(decltype(Action::what) what) {
  actions.push_back({std::move(what), channel});
  open_.reset();
}

Measuring DrawnVolume::measure() {
  const Measuring measuring{measured_numbers};
  measured_numbers += int(Measurement{Statistic::kMoments}.table_size(1));
  push(measuring);
  return measuring;
}

void DrawnVolume::add(const VolumeMap& map) {
  using Kind = VolumeMap::Kind;
  VolumeMap* const last = open_ ? &std::get<VolumeMap>(actions.back().what) : nullptr;
  if (last && map.kind != Kind::kResize && (last->waves.empty() || map.waves.empty())) {
    last->append(map);
  } else {
    push(map);
  }
  extent = map.to;
  if (map.kind != Kind::kResize) {
    open_ = open_.value_or(Affine3{}).after(map.kind == Kind::kExact ? map.affine : Affine3{});
  }
  // A zoom pretends that things are larger, so it leaves the spacing alone.
  if (map.kind == Kind::kWarp) return;
  const Triple before = spacing;
  spacing = {};
  for (int i = 0; i < 9; ++i) {
    spacing[i % 3] += std::abs(map.affine.rows[i / 3][i % 3]) * before[i / 3];
  }
}

Triple DrawnVolume::place_of(const Extent& voxel) const {
  Triple place = Affine3::of_shift(voxel).shift;
  for (const Action& action : actions) {
    const VolumeMap* map = std::get_if<VolumeMap>(&action.what);
    if (map) place = (open_ && &action == &actions.back() ? *open_ : map->affine).inverse()(place);
  }
  return place;
}

void DrawnVolume::add_patch(const VolumeMap& patch, const std::optional<Triple>& in_sight) {
  const Affine3 unwarped = open_.value_or(Affine3{});
  add(patch);
  open_.reset();
  VolumeMap& map = std::get<VolumeMap>(actions.back().what);
  if (map.kind == VolumeMap::Kind::kExact) return;
  const Triple centre = centre_of(patch.to);
  map.affine = map.affine.anchored(centre, unwarped(patch.affine(centre)));
  if (!in_sight) return;
  Triple source = unwarped(*in_sight);
  Triple seen = map.affine.inverse()(source);
  for (int axis = 0; axis < 3; ++axis) {
    seen[axis] = std::round(std::clamp(seen[axis], 0.0, 2 * centre[axis]));
  }
  for (const Wave& wave : map.waves) {
    const double turns = Affine3{{wave.frequency}, {wave.phase}}(seen)[0];
    const double height = std::sin(2 * std::numbers::pi * turns);
    for (int axis = 0; axis < 3; ++axis) source[axis] -= wave.shift[axis] * height;
  }
  map.affine = map.affine.anchored(seen, source);
}

}  // namespace augfuse
