// Stands in for decoder.cpp where libjpeg-turbo's headers are missing.
#include <stdexcept>

#include "jpeg/decoder.h"

namespace augfuse::jpeg {

std::string_view library_version() { return ""; }

void decode(const File&, const Window&, const std::function<void(const Image&)>&) {
  throw std::logic_error("augfuse was built without libjpeg-turbo");
}

void require_sound(std::string_view) {
  throw std::logic_error("augfuse was built without libjpeg-turbo");
}

std::string with_restart_markers(std::string_view) { return ""; }

}  // namespace augfuse::jpeg
