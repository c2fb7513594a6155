#pragma once

#include <cstdint>

namespace augfuse {

// to[i] = table[from[i]], with the best that the active instruction set offers.
void look_up_bytes(const uint8_t (&table)[256], const uint8_t* from, uint8_t* to, int64_t count);

}  // namespace augfuse
