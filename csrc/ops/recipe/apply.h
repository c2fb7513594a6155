// Runs a recipe. Calls with equal identities draw alike, which keeps labels with their image.
#pragma once

#include "core/argument.h"
#include "ops/recipe/recipe.h"

namespace augfuse {

void augment_images(const Context& context, const Recipe& recipe, const Identities& identities,
                    const Batch& images);

// Only the shapes of `images` are read.
void augment_masks(const Context& context, const Recipe& recipe, const Identities& identities,
                   const Batch& images, const Batch& masks);

// The layout of a mask of `rank` axes: the image's, with or without its channel axis.
Layout mask_layout(Layout image, int rank);

}  // namespace augfuse
