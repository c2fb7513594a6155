#pragma once

#include "bindings/numpy/front.h"
#include "recipe/labels/patches.h"
#include "recipe/labels/polygons.h"

namespace augfuse::numpy {

// Rings on pixel edges that together cover the pixels of a mask of 0 and 1.
inline py::list rings_of_mask(const py::array_t<uint8_t, py::array::c_style>& mask) {
  Batch one;
  one.append(Front::view(mask), Layout::parse("HW", int(mask.ndim()), "mask"), "mask");
  py::list rings;
  for (const Outline& ring : rings_around(trimmed({one[0].first}))) {
    py::array_t<float> points(Shape{std::ssize(ring), 2});
    for (float* to = points.mutable_data(); const Point point : ring) {
      *to++ = float(point.x + 0.5), *to++ = float(point.y + 0.5);
    }
    rings.append(points);
  }
  return rings;
}

}  // namespace augfuse::numpy
