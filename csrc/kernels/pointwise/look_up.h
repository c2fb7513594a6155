#pragma once

#include <cstdint>

namespace augfuse {

// to[i] = table[from[i]], with the best that the active instruction set offers.
// The table has an entry for every level, and `to` may be `from`.
void look_up(const uint8_t* table, const uint8_t* from, uint8_t* to, int64_t count);
void look_up(const uint16_t* table, const uint16_t* from, uint16_t* to, int64_t count);

}  // namespace augfuse
