// The part of an image that its draw reads, so that a decoder can leave out the rest.
#pragma once

#include "recipe/drawn_sample.h"

namespace augfuse {

// Never mirrored.
Window region_read_by(const DrawnSample& sample);

// The least window that holds both.
Window around(const Window& a, const Window& b);

// Changes `sample` to start from `region` of its image, which holds all that it reads.
void start_within(const Window& region, DrawnSample& sample);

// Changes `sample` to start from an image of size `given` and end with the same pixels. That image
// is the whole, or the region that is read, or the result of an opening resize; otherwise it
// throws.
void start_from(Size given, DrawnSample& sample);

}  // namespace augfuse
