#pragma once

#include "recipe/step.h"

namespace augfuse {

// What lies beyond an image's edges.
struct Padding {
  Fill fill;
  Border border = Border::kConstant;

  // Keeps `size` pixels from (left, top) on, which may lie outside the image.
  void crop(Draw& draw, int left, int top, Size size) const;
};

}  // namespace augfuse
