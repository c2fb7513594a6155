// Instance masks as patches, which the host moves. Only the finished masks go to a device.
#pragma once

#include "core/context.h"
#include "recipe/drawn_sample.h"
#include "recipe/labels/label.h"

namespace augfuse {

// Its pixels are not set.
Patch new_patch(Rect rect, DType type);
// `part` counts from the patch's corner.
Patch cropped(Patch patch, Rect part);
// Without the rows and columns of zeros around it.
Patch trimmed(Patch patch);
// A copy that has memory of its own.
Patch copied(const Patch& patch);

// One for each channel. They point into `masks`.
std::vector<Patch> patches_of(const Image& masks);

// What `rect` of a sample's output shows of a patch, which lies in the sample's input on `fill`.
Patch seen_through(const DrawnSample& sample, const Patch& patch, Rect rect, double fill);
Patch moved(const DrawnSample& sample, const Patch& patch);

// Each becomes a channel of `out`, which lies on the device.
void write_patches(const Device& device, std::span<const Patch> patches, const Image& out);

// Calls body(x, y, element) with a reference to each of its elements, as an unsigned integer.
template <class Body>
void for_each_element(const Patch& patch, Body body) {
  const Image pixels = patch.pixels;
  with_element_size(info(pixels.type).size, [&]<class T>(T) {
    for (int y = 0; y < pixels.size.height; ++y) {
      T* const row = pixels.at<T>(y);
      for (int x = 0; x < pixels.size.width; ++x) {
        body(patch.left + x, patch.top + y, row[x * pixels.stride_x]);
      }
    }
  });
}

}  // namespace augfuse
