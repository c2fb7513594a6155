#include "recipe/volumes/map.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace augfuse {
namespace {

double dot(const Triple& a, const Triple& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

// The least and most places that a map reads along an axis.
std::pair<double, double> span_of(const VolumeMap& map, int axis) {
  double least = map.affine.shift[axis], most = least;
  for (int other = 0; other < 3; ++other) {
    const double across = map.affine.rows[axis][other] * (map.to[other] - 1);
    (across < 0 ? least : most) += across;
  }
  for (const Wave& wave : map.waves) {
    least -= std::abs(wave.shift[axis]), most += std::abs(wave.shift[axis]);
  }
  return {least, most};
}

}  // namespace

std::string to_string(const Extent& extent) {
  return to_string(Shape(extent.begin(), extent.end()));
}

Extent checked_extent(const Shape& sides, std::string_view what) {
  require(sides.size() == 3, what, " must have a depth, a height and a width, but is ",
          to_string(sides));
  const auto [least, most] = std::ranges::minmax(sides);
  require(least >= 1 && most <= kMaxVolumeSide && sides[0] * sides[1] * sides[2] <= kMaxVoxels,
          what, " is ", to_string(sides), ", but must have 1 to ", kMaxVolumeSide,
          " voxels a side and at most 2^30 in all");
  return {int(sides[0]), int(sides[1]), int(sides[2])};
}

Triple centre_of(const Extent& extent) {
  return {(extent[0] - 1) / 2.0, (extent[1] - 1) / 2.0, (extent[2] - 1) / 2.0};
}

Box Box::then(const Box& inner) const {
  return {{first[0] + inner.first[0], first[1] + inner.first[1], first[2] + inner.first[2]},
          inner.extent};
}

Box Box::around(const Box& other) const {
  Box both;
  for (int axis = 0; axis < 3; ++axis) {
    const int end = std::max(first[axis] + extent[axis], other.first[axis] + other.extent[axis]);
    both.first[axis] = std::min(first[axis], other.first[axis]);
    both.extent[axis] = end - both.first[axis];
  }
  return both;
}

Affine3 Affine3::of_shift(const Extent& voxels) {
  return {.shift = {double(voxels[0]), double(voxels[1]), double(voxels[2])}};
}

Triple Affine3::linear(const Triple& step) const {
  return {dot(rows[0], step), dot(rows[1], step), dot(rows[2], step)};
}

Triple Affine3::operator()(const Triple& place) const {
  const Triple moved = linear(place);
  return {moved[0] + shift[0], moved[1] + shift[1], moved[2] + shift[2]};
}

Affine3 Affine3::after(const Affine3& first) const {
  Affine3 both{.shift = (*this)(first.shift)};
  for (int column = 0; column < 3; ++column) {
    const Triple own =
        linear({first.rows[0][column], first.rows[1][column], first.rows[2][column]});
    for (int row = 0; row < 3; ++row) both.rows[row][column] = own[row];
  }
  return both;
}

Affine3 Affine3::inverse() const {
  const auto cofactor = [&](int row, int column) {
    const Triple &a = rows[(row + 1) % 3], &b = rows[(row + 2) % 3];
    return a[(column + 1) % 3] * b[(column + 2) % 3] - a[(column + 2) % 3] * b[(column + 1) % 3];
  };
  const double determinant = dot(rows[0], {cofactor(0, 0), cofactor(0, 1), cofactor(0, 2)});
  Affine3 back;
  for (int i = 0; i < 9; ++i) back.rows[i / 3][i % 3] = cofactor(i % 3, i / 3) / determinant;
  return back.anchored(shift, {});
}

Affine3 Affine3::anchored(const Triple& from, const Triple& to) const {
  const Triple moved = linear(from);
  return {rows, {to[0] - moved[0], to[1] - moved[1], to[2] - moved[2]}};
}

VolumeMap VolumeMap::of_resize(const Extent& from, const Extent& to) {
  Affine3 affine;
  for (int axis = 0; axis < 3; ++axis) affine.rows[axis][axis] = double(from[axis]) / to[axis];
  return {from, to, affine.anchored(centre_of(to), centre_of(from)), Kind::kResize};
}

bool VolumeMap::is_view() const {
  const auto stays_inside = [&](int axis) {
    const auto [least, most] = span_of(*this, axis);
    return least >= 0 && most < from[axis];
  };
  return kind == Kind::kExact && stays_inside(0) && stays_inside(1) && stays_inside(2);
}

void VolumeMap::append(const VolumeMap& next) {
  for (Wave& wave : waves) {
    const Affine3 turns = Affine3{{wave.frequency}, {wave.phase}}.after(next.affine);
    wave.frequency = turns.rows[0], wave.phase = turns.shift[0];
  }
  for (const Wave& wave : next.waves) {
    waves.push_back({wave.frequency, wave.phase, affine.linear(wave.shift)});
  }
  affine = affine.after(next.affine);
  to = next.to, kind = std::max(kind, next.kind);
  if (next.has_own_fill) fill = next.fill, has_own_fill = true;
}

Box VolumeMap::reach() const {
  const double slack = kind == Kind::kExact ? 0 : 1.0 / 64;  // for float32
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [least, most] = span_of(*this, axis);
    const auto inside = [&](double voxel) { return int(clamp_or_low(voxel, 0, from[axis] - 1)); };
    box.first[axis] = inside(std::floor(least - slack));
    box.extent[axis] = inside(std::ceil(most + slack)) - box.first[axis] + 1;
  }
  return box;
}

void VolumeMap::read_only(const Box& box) {
  for (int axis = 0; axis < 3; ++axis) affine.shift[axis] -= box.first[axis];
  from = box.extent;
}

void VolumeMap::give_only(const Box& box) {
  append({to, box.extent, Affine3::of_shift(box.first)});
}

}  // namespace augfuse
