// A restart marker lets a decoder start afresh. So where the markers lie on a grid, some of the
// intervals between them make a smaller JPEG, and the other intervals need never be read.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/image.h"

namespace augfuse::jpeg {

struct Cutout {
  std::string bytes;
  Size size;
  Window region;  // where the pixels that were asked for lie in it
};

// Chroma is interpolated from its neighbours, and not at all in a strip of very few columns. So
// this is what must be decoded for `region` to be as it is in the whole image.
Rect with_neighbours(const Window& region, Size image);

// For a region of the stored pixels. Nothing if the file's markers do not suit, or too little would
// be left out. Refuses a file with a wrong or missing marker.
std::optional<Cutout> cut_out(std::string_view bytes, const Window& region);

// In units of `unit_width` pixels: about 64 pixels, and a divisor of the row.
int interval_for(int image_width, int unit_width);

}  // namespace augfuse::jpeg
