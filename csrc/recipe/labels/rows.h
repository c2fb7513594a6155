// Moves keypoints, boxes and rotated boxes with their image, on the host and in float64.
#pragma once

#include "recipe/labels/label.h"
#include "recipe/recipe.h"

namespace augfuse {

// One sample's rows, under any leading axes. Keypoints are (x, y) of pixel centres, perhaps with a
// third column that is 0 for a hidden one. Boxes lie on pixel edges.
struct Rows {
  Tensor values;
  std::optional<Tensor> visible;  // a flag for each row
};

// The shape that rows keep. An empty list gains the columns that it lacks.
Shape shape_of_rows(Role role, Shape given);
Shape shape_of_flags(Role role, Shape rows);

// 1 for each, unless flags in that shape are given.
std::vector<double> read_flags(Role role, const std::optional<Tensor>& given, const Shape& shape);

Label read_rows(Role role, const Rows& given, Size image, int64_t flip);
// Throws if they cannot be right. Moving them assumes that this has passed.
void require_sound_rows(const Recipe& recipe, const Label& label);
void move_rows(const Recipe& recipe, const DrawnSample& sample, Label& label);
// Into the contiguous `moved`, which has flags.
void write_rows(const Label& label, const Rows& moved);

// All four in turn. `flip` is one of `recipe.keypoint_flips`.
void move_rows(const Recipe& recipe, const DrawnSample& sample, Role role, int64_t flip,
               const Rows& given, const Rows& moved);

// Throws if all of these coordinates lie within about 0 to 1, though the image is not tiny.
void require_pixels(std::span<const double> coordinates, Size image);

// A box's top-left and bottom-right corners, on pixel edges.
struct Corners {
  Point low, high;
};
Corners corners_of(Role format, const Row& box);
void set_corners(Role format, Corners corners, Row& box);

// Whether a box of that size, with that share of its area left, counts as visible.
bool is_large_enough(const Recipe& recipe, Corners corners, double share);

void hide_keypoint(const Label& keypoints, Row& row);

}  // namespace augfuse
