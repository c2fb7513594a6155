// Takes images, masks and maps through what their samples drew.
#pragma once

#include "recipe/drawing.h"
#include "recipe/role.h"

namespace augfuse {

// `samples` and `images` have an entry for each of `field`. Only the shapes of `images` are read.
void apply(const Context& context, const Recipe& recipe, std::span<const DrawnSample> samples,
           std::span<const Clip> images, Role role, const Batch& field);

// The three parts of `apply`, for a caller that takes the samples one by one. The first throws
// unless a field's `clip` fits its image. The second gives a batch for each tile, and takes the
// size that was drawn if the input's does not settle it. The third takes a canvas for each sample,
// or none. Where that has parts, the sample's clip only has its shape.
void require_beside(int64_t sample, const Clip& image, Role role, const Clip& clip);
std::vector<Batch> allocate_outputs(Outputs& outputs, const Recipe& recipe, Role role, DType type,
                                    std::optional<Size> drawn = {});
void run_passes(const Device& device, const Recipe& recipe, std::span<const DrawnSample> samples,
                Role role, const Batch& field, const std::vector<Batch>& outputs,
                std::span<const Canvas> canvases = {});

// Throws unless the recipe can move such a field.
void require_fit_for(Role role, const Recipe& recipe, DType type);

// What lies beyond a constant border, in a field that is no image.
double fill_of(const Recipe& recipe, Role role);

// The layout of a field of `rank` axes: the image's, without a channel axis or with one.
Layout layout_beside(Layout image, Role role, int rank, bool channels_first);

}  // namespace augfuse
