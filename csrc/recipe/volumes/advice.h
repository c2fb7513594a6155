#pragma once

#include <string>

namespace augfuse {

// Throws for a step that a recipe for volumes cannot take, and names the one to use instead.
[[noreturn]] void refuse_for_volumes(const std::string& step);

}  // namespace augfuse
