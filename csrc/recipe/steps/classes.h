// What a crop may ask of a sample's mask. Class 0 is the background. Any other `mask_fill` marks
// pixels without a label, which count for nothing.
#pragma once

#include "recipe/step.h"

namespace augfuse {

// Of the class that most of the crop's labelled pixels have. It is 1 if there are none, and 0 if
// the sample has no mask.
double largest_class_share(const Draw& draw, Rect crop);

// The column and row of a pixel that is no background, if there is one.
std::optional<std::pair<int, int>> draw_foreground_pixel(Draw& draw);

}  // namespace augfuse
