#pragma once

#include <cstdint>
#include <span>

namespace augfuse::testing {

// Writes the JPEG or PNG that `bytes` describe, perhaps damages it, and decodes it. Aborts unless
// a recipe on a sound JPEG gives what it does on the pixels. Returns whether the sample was
// accepted.
bool fuzz_files(std::span<const uint8_t> bytes);

}  // namespace augfuse::testing
