// A mosaic's canvas, which is not stored: a few images that do not overlap, on a plain fill.
#pragma once

#include <vector>

#include "core/image.h"
#include "core/sampling.h"

namespace augfuse {

inline constexpr int kCanvasParts = 4;

struct Canvas {
  struct Part {
    Clip clip;
    int left, top;  // of the image, which may run past the canvas
    Rect quarter;   // that shows this image and the fill alone
  };

  std::vector<Part> parts;  // none if the input is a plain image
  std::vector<float> fill;  // one value, or one for each channel
};

// A part as the kernels see it. A bilinear sample of the canvas is the sum of its parts' samples,
// each times its cover, and of the fill times what they leave.
struct alignas(16) PackedPart {
  float left, top, right, bottom;  // the centres of its outer pixels
  Image image;

  // Whether any position within these bounds, or for vectors within each lane's, has a tap in it.
  template <class F>
  AF_INLINE auto touches(F least_x, F most_x, F least_y, F most_y) const {
    return (most_x > left - 1) & (least_x < right + 1) & (most_y > top - 1) &
           (least_y < bottom + 1);
  }

  // Takes a position on the canvas to a confined one in the image, and returns its cover.
  template <class F>
  AF_INLINE F enter(bool nearest, F& x, F& y) const {
    F cover = splat<F>(1.0f);
    x = confine(x - left, image.size.width, Border::kConstant, nearest, cover);
    y = confine(y - top, image.size.height, Border::kConstant, nearest, cover);
    return cover;
  }
};

}  // namespace augfuse
