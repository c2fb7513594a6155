// Moves keypoints and boxes with their image, on the host and in float64.
#pragma once

#include "recipe/recipe.h"
#include "recipe/role.h"

namespace augfuse {

// One sample's rows, under any leading axes. Keypoints are (x, y) of pixel centres, perhaps with a
// third column that is 0 for a hidden one. Boxes lie on pixel edges.
struct Rows {
  Tensor values;
  std::optional<Tensor> visible;  // a flag for each row
};

// The shape that rows keep. An empty list gains the columns that it lacks.
Shape shape_of_rows(Role role, Shape given);

// Writes into the contiguous `moved`, which has flags. `flip` is one of `recipe.keypoint_flips`.
void move_rows(const Recipe& recipe, const DrawnSample& sample, Role role, int64_t flip,
               const Rows& given, const Rows& moved);

}  // namespace augfuse
