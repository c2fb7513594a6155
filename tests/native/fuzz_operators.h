#pragma once

#include <cstdint>
#include <span>

namespace augfuse::testing {

// Runs the call that `bytes` describe, and aborts on a fault. Returns whether the call was
// accepted.
bool fuzz_operators(std::span<const uint8_t> bytes);

}  // namespace augfuse::testing
