// A change that needs a pixel's neighbours, and is no separable filter. Each is a pass of its own
// over a whole image: it takes no window and no pixel operations.
#pragma once

#include "core/image.h"
#include "core/levels.h"

namespace augfuse {

inline constexpr int kMostByteRadius = 7;  // at which a square still has under 256 pixels

struct Effect {
  enum class Kind : uint8_t {
    kTaps,    // a weighted sum. The numbers are x, y and the weight of each tap.
    kDisc,    // a mean. They are the half-width of each row, from the middle outwards.
    kMedian,  // of a square. It repeats the image's edges, which the other two mirror.
    kClahe,   // by the tables of a `Statistic::kTileEqualizers`
    // JPEG's losses take two passes: to the planes that a decoder would have, and from those.
    kJpegPlanes,  // the numbers are the quantisers of luma and of chroma
    kJpegPixels,
  };

  Kind kind = Kind::kTaps;
  bool is_square = false;  // of a disc
  bool is_bgr = false;     // to JPEG
  int radius = 0;
  int first = 0, count = 0;  // of its numbers in the pass's table, and of the taps that they make
  Levels levels = {};
};

// Luma lies above Cb and Cr, which have half its size and lie side by side.
AF_INLINE Size jpeg_luma_size(Size image) {
  return {divide_up(image.height, 16) * 16, divide_up(image.width, 16) * 16};
}
inline Size jpeg_planes_size(Size image, int channels) {
  const Size luma = jpeg_luma_size(image);
  return {channels == 1 ? luma.height : luma.height / 2 * 3, luma.width};
}

}  // namespace augfuse
