// A rotated box is its centre, width, height and degrees against the clock, or its four corners.
#pragma once

#include "recipe/labels/label.h"
#include "recipe/recipe.h"

namespace augfuse {

// It becomes the least rectangle around its moved corners. It is not clipped, since what is left
// of it in the image is no rectangle.
void move_rotated_box(const Recipe& recipe, const DrawnSample& sample, bool has_corners,
                      size_t number, Row& box);

}  // namespace augfuse
