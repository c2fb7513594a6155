#pragma once

#include <cstdint>
#include <span>

namespace augfuse::testing {

// Runs a recipe that joins, drops or pastes objects on a few samples between guard pages. Aborts
// unless every instruction set gives the same bytes, and the CUDA kernels' bodies the same shapes.
// Returns whether all samples were accepted.
bool fuzz_objects(std::span<const uint8_t> bytes);

}  // namespace augfuse::testing
