// Decodes part of a JPEG with libjpeg-turbo, if the build found it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/image.h"

namespace augfuse::jpeg {

// Empty without the library. Nothing else here may then be called.
std::string_view library_version();

// From stored to upright pixels, in this order.
struct Turn {
  bool transposes = false, flips_rows = false, flips_columns = false;
};

struct File {
  std::string_view bytes;
  Size size;     // once it is upright
  int channels;  // to decode it to: 1 or 3
  Turn turn = {};
};

// Shows `use` the same bytes for `region` as decoding the whole would give. Refuses a file of
// another size, and one that ends early or has bad codes before the region's last row. A lone bad
// code may pass.
void decode(const File& file, const Window& region, const std::function<void(const Image&)>& use);

// Refuses all such damage in any 8-bit file, which other decoders pass over in silence.
void require_sound(std::string_view bytes);

// The same pixels and metadata, as a sequential file whose restart markers suit `cut_out`. Empty if
// its pixels would change. Refuses damage as `require_sound` does.
std::string with_restart_markers(std::string_view bytes);

}  // namespace augfuse::jpeg
