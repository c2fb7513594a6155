#pragma once

#include <cstdint>
#include <span>

namespace augfuse::testing {

// Runs a recipe for volumes that the bytes choose, on the CPU and through the CUDA kernels' bodies.
// Returns false if it is refused.
bool fuzz_volumes(std::span<const uint8_t> bytes);

}  // namespace augfuse::testing
