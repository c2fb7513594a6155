// The CPU kernel for a mask that is resized, shifted or mirrored, but not turned. Each output row
// then shows one input row, and all rows pick the same columns.
#pragma once

#include "cpu/kernel.h"

namespace augfuse {

bool picks_rows_and_columns(const PackedPass& pass, const Tables& tables);
cpu::Kernel pick_rows;

}  // namespace augfuse
