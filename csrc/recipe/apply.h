// Takes images, masks and maps through what their samples drew.
#pragma once

#include "recipe/drawing.h"
#include "recipe/role.h"

namespace augfuse {

// `samples` and `images` have an entry for each of `field`. Only the shapes of `images` are read.
void apply(const Context& context, const Recipe& recipe, std::span<const DrawnSample> samples,
           std::span<const Clip> images, Role role, const Batch& field);

// The layout of a field of `rank` axes: the image's, without a channel axis or with one.
Layout layout_beside(Layout image, Role role, int rank, bool channels_first);

}  // namespace augfuse
