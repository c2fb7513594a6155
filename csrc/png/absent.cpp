// Stands in for decoder.cpp where libpng's headers are missing.
#include <stdexcept>

#include "png/decoder.h"

namespace augfuse::png {

std::string_view library_version() { return ""; }

void decode(const File&, const Window&, const std::function<void(const Image&)>&) {
  throw std::logic_error("augfuse was built without libpng");
}

}  // namespace augfuse::png
