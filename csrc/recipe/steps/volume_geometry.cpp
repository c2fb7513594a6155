// Steps that move a volume's voxels.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "recipe/steps/warping.h"
#include "recipe/volumes/foreground.h"

namespace augfuse {
namespace {

using Kind = VolumeMap::Kind;

// One number stands for all three axes.
Extent read_extent(const Field& field) {
  if (field.count() != 1 && field.count() != 3) field.refuse("(depth, height, width), or one side");
  const auto side = [&](int axis) {
    return field.item(axis % field.count()).integer(1, kMaxVolumeSide);
  };
  return checked_extent({side(0), side(1), side(2)}, field.label());
}

std::vector<int> read_axes(const Field& field) {
  std::vector<int> axes;
  for (int i = 0; i < field.count(); ++i) {
    const int axis = int(field.item(i).integer(0, 2));
    if (std::ranges::count(axes, axis)) field.refuse("different axes");
    axes.push_back(axis);
  }
  return axes;
}

Step moving(std::function<void(Draw&)> draw, ExtentRule extent_for = {}) {
  return {.does = Does::kMovePixels,
          .draw = std::move(draw),
          .takes_volumes = true,
          .extent_for = std::move(extent_for)};
}

// What the steps that can show more than the volume have in common.
class Placing {
 public:
  explicit Placing(Fields& fields) {
    const Field fill = fields["fill"];
    if (fill.is_list()) fill.refuse("one number");
    fill_ = Fill(fill);
  }

  VolumeMap map(Draw& draw, const Affine3& affine, Kind kind) const {
    const Extent extent = draw.volume().extent;
    return {extent, extent, affine, kind, {}, draw.values_of(fill_)[0], !fill_.values.empty()};
  }
  VolumeMap about_centre(Draw& draw, const Affine3& linear) const {
    const Triple centre = centre_of(draw.volume().extent);
    return map(draw, linear.anchored(centre, centre), Kind::kWarp);
  }

  Step step(std::function<void(Draw&)> draw, ExtentRule extent_for = {}) const {
    Step step = moving(std::move(draw), std::move(extent_for));
    if (!fill_.values.empty()) step.lasting_fill = fill_.values[0];
    return step;
  }

 private:
  Fill fill_;
};

// The step's own, or else the sample's.
std::function<Triple(Draw&)> read_spacing(const Field& field) {
  if (!field.is_given()) return [](Draw& draw) { return draw.volume().spacing; };
  const std::vector<double> sides = field.numbers({kLeastSpacing, kMostSpacing});
  if (sides.size() != 3) field.refuse("the voxel's (depth, height, width)");
  return [=](Draw&) { return Triple{sides[0], sides[1], sides[2]}; };
}

Affine3 stretch(const Triple& by) { return {{{{by[0], 0, 0}, {0, by[1], 0}, {0, 0, by[2]}}}}; }

// The map that turns a volume from its axis `from` towards `to`.
Affine3 turn(int from, int to, double cos, double sin) {
  Affine3 affine;
  affine.rows[from][from] = affine.rows[to][to] = cos;
  affine.rows[from][to] = sin, affine.rows[to][from] = -sin;
  return affine;
}

// About the centre, so that sides change places with their axes.
void add_exact(Draw& draw, const Affine3& linear) {
  DrawnVolume& volume = draw.volume();
  const Triple sides = linear.inverse().linear(Affine3::of_shift(volume.extent).shift);
  const Extent to = {int(std::abs(sides[0])), int(std::abs(sides[1])), int(std::abs(sides[2]))};
  VolumeMap map{volume.extent, to, linear.anchored(centre_of(to), centre_of(volume.extent))};
  map.fill = draw.values_of({})[0];
  volume.add(map);
}

AF_VOLUME_STEP(RandomRotation) {
  const Field degrees = fields["degrees"];
  if (degrees.count() > 3 && degrees.count() != 6) {
    degrees.refuse("one number or (least, most), for all axes or for each of three end to end");
  }
  std::array<Interval, 3> angles;
  for (int axis = 0, each = degrees.count() / 3; axis < 3; ++axis) {
    const Field own = each == 0   ? degrees
                      : each == 1 ? degrees.item(axis)
                                  : degrees.part(2 * axis, 2);
    angles[axis] = own.interval_about(0, {-360, 360});
  }
  const auto spacing_for = read_spacing(fields["spacing"]);
  const Placing placing(fields);
  return placing.step([=](Draw& draw) {
    constexpr const char* kNames[] = {"about_depth", "about_height", "about_width"};
    Affine3 rigid;
    for (int axis = 0; axis < 3; ++axis) {
      const double angle = radians(draw.uniform(kNames[axis], angles[axis]));
      rigid = turn((axis + 1) % 3, (axis + 2) % 3, std::cos(angle), std::sin(angle)).after(rigid);
    }
    const Affine3 to_space = stretch(spacing_for(draw));
    draw.volume().add(placing.about_centre(draw, to_space.inverse().after(rigid).after(to_space)));
  });
}

AF_VOLUME_STEP(RandomZoom) {
  const Interval scales = fields["scale"].interval_about(1, {1.0 / 64, 64});
  const bool is_of_view = fields["of_view"].flag();
  const Placing placing(fields);
  return placing.step([=](Draw& draw) {
    const double scale = draw.uniform("scale", scales), pitch = is_of_view ? scale : 1 / scale;
    draw.volume().add(placing.about_centre(draw, stretch({pitch, pitch, pitch})));
  });
}

Triple any_direction(RandomStream& random) {
  const double z = random.uniform(-1, 1), angle = radians(random.uniform(0, 360));
  return {z, std::sqrt(1 - z * z) * std::cos(angle), std::sqrt(1 - z * z) * std::sin(angle)};
}

// The waves' slopes add up to less than 1, so the volume never folds.
AF_VOLUME_STEP(RandomElastic) {
  const Interval magnitudes = fields["magnitude"].interval({0, 0.15});
  const Interval wavelengths = fields["wavelength"].interval({2, 4 * kMaxVolumeSide});
  const auto spacing_for = read_spacing(fields["spacing"]);
  const Placing placing(fields);
  return placing.step([=](Draw& draw) {
    const Triple spacing = spacing_for(draw);
    const double length = draw.uniform("wavelength", wavelengths) * std::ranges::min(spacing);
    const double height = draw.uniform("magnitude", magnitudes) * length / kMostWaves;
    VolumeMap map = placing.map(draw, {}, Kind::kWarp);
    while (map.waves.size() < kMostWaves) {
      Triple along = any_direction(draw.random), shift = any_direction(draw.random);
      for (int axis = 0; axis < 3; ++axis) {
        along[axis] *= spacing[axis] / length, shift[axis] *= height / spacing[axis];
      }
      const double phase = map.waves.emplace_back(along, draw.random.next(), shift).phase;
      draw.note_row("waves", {along[0], along[1], along[2], phase, shift[0], shift[1], shift[2]});
    }
    draw.volume().add(map);
  });
}

// Its `p` is that of each axis, so Python calls it `each_p`.
AF_VOLUME_STEP(RandomFlip) {
  const std::vector<int> axes = read_axes(fields["axes"]);
  const double chance = fields["each_p"].number({0, 1});
  const auto draw_flips = [=](Draw& draw) {
    Triple signs = {1, 1, 1};
    for (int axis : axes) signs[axis] = draw.random.next() < chance ? -1 : 1;
    draw.note_row("flipped", {double(signs[0] < 0), double(signs[1] < 0), double(signs[2] < 0)});
    add_exact(draw, stretch(signs));
  };
  return moving(draw_flips).fixed_if(chance == 1);
}

AF_VOLUME_STEP(RandomRotate90) {
  const Field field = fields["axes"];
  const std::vector<int> axes = read_axes(field);
  if (axes.size() != 2) field.refuse("two axes");
  const auto draw_turns = [=](Draw& draw) {
    for (int turns = draw.whole("turns", {0, 3}); turns > 0; --turns) {
      add_exact(draw, turn(axes[0], axes[1], 0, 1));
    }
  };
  return moving(draw_turns, [=](const std::optional<Extent>& input) {
    return input && (*input)[axes[0]] == (*input)[axes[1]] ? input : std::nullopt;
  });
}

void add_patch(Draw& draw, const Placing& placing, const Extent& size, const Extent& corner,
               const std::optional<Triple>& in_sight = {}) {
  draw.note_row("corner", {double(corner[0]), double(corner[1]), double(corner[2])});
  VolumeMap map = placing.map(draw, Affine3::of_shift(corner), Kind::kExact);
  map.to = size;
  draw.volume().add_patch(map, in_sight);
}

AF_VOLUME_STEP(RandomPatch) {
  const Extent size = read_extent(fields["size"]);
  const double share = fields["foreground"].number({0, 1});
  const Placing placing(fields);
  const auto draw_patch = [=](Draw& draw) {
    const DrawnVolume& volume = draw.volume();
    std::optional<Triple> target;
    if (draw.random.next() < share) {
      if (const auto voxel = draw_foreground_voxel(volume.given, draw.random)) {
        draw.note_row("foreground",
                      {double((*voxel)[0]), double((*voxel)[1]), double((*voxel)[2])});
        target = volume.place_of(*voxel);
      }
    }
    // The patch lies within the volume, or the volume within the patch.
    Extent corner;
    for (int axis = 0; axis < 3; ++axis) {
      const auto [least, most] = std::minmax({0, volume.extent[axis] - size[axis]});
      corner[axis] =
          target ? int(clamp_or_low(std::round((*target)[axis]) - size[axis] / 2, least, most))
                 : draw.random.integer(least, most);
    }
    add_patch(draw, placing, size, corner, target);
  };
  Step step = placing.step(draw_patch, [=](auto) { return size; });
  step.reads_mask = share > 0;
  return step;
}

AF_VOLUME_STEP(CenterPatch) {
  const Extent size = read_extent(fields["size"]);
  const Placing placing(fields);
  const auto draw_patch = [=](Draw& draw) {
    const auto start = [&](int axis) { return (draw.volume().extent[axis] - size[axis]) / 2; };
    add_patch(draw, placing, size, {start(0), start(1), start(2)});
  };
  return placing.step(draw_patch, [=](auto) { return size; }).fixed_if();
}

AF_VOLUME_STEP(Resize) {
  const Extent size = read_extent(fields["size"]);
  const auto draw_resize = [=](Draw& draw) {
    DrawnVolume& volume = draw.volume();
    if (volume.extent != size) volume.add(VolumeMap::of_resize(volume.extent, size));
  };
  return moving(draw_resize, [=](auto) { return size; }).fixed_if();
}

}  // namespace
}  // namespace augfuse
