// What Python asks of a JPEG's bytes.
#pragma once

#include "bindings/numpy/front.h"
#include "jpeg/decoder.h"
#include "jpeg/intervals.h"
#include "jpeg/segments.h"

namespace augfuse::numpy {

// The fields of `augfuse.formats.jpeg.Segments`.
inline py::tuple jpeg_segments(std::string_view data) {
  const jpeg::Segments found(data);
  py::list exif;
  for (std::string_view block : found.exif) exif.append(py::bytes(block));
  return py::make_tuple(found.coding, py::bytes(found.frame), exif, py::bytes(found.xmp),
                        found.has_scan, found.is_complete, found.is_ordinary());
}

// The height and width of an ordinary JPEG that has no metadata to turn it, and zeros for any
// other.
inline std::pair<int, int> bare_jpeg_size(std::string_view data) {
  const jpeg::Segments found(data.starts_with("\xff\xd8\xff") ? data : "");
  const bool is_bare = found.is_ordinary() && found.exif.empty() && found.xmp.empty();
  const Size size = is_bare ? found.size() : Size{};
  return {size.height, size.width};
}

inline py::bytes jpeg_with_restart_markers(std::string_view data) {
  std::string transcoded;
  {
    const py::gil_scoped_release released;
    transcoded = jpeg::with_restart_markers(data);
  }
  return transcoded;
}

// A smaller file that holds the region, its height and width, and the region's top and left in it.
inline py::object jpeg_cutout(std::string_view data, int top, int left, int height, int width) {
  std::optional<jpeg::Cutout> part;
  {
    const py::gil_scoped_release released;
    part = jpeg::cut_out(data, {{left}, {top}, {height, width}});
  }
  if (!part) return py::none();
  return py::make_tuple(py::bytes(part->bytes), part->size.height, part->size.width,
                        part->region.y.first, part->region.x.first);
}

}  // namespace augfuse::numpy
