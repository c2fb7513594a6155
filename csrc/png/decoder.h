// Decodes 8-bit PNG files with libpng, if the build found it. It is for small files, which take
// longer to pass through Python than to decode.
#pragma once

#include <functional>
#include <string_view>

#include "core/image.h"

namespace augfuse::png {

// Empty without the library. Nothing else here may then be called.
std::string_view library_version();

struct File {
  std::string_view bytes;
  Size size;
  int channels;  // 3, or 1 for a grey file; alpha is dropped
};

// Refuses a damaged file, and one of another size or kind.
void decode(const File& file, const Window& region, const std::function<void(const Image&)>& use);

}  // namespace augfuse::png
