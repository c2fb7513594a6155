// Takes channels of volumes through their passes.
#pragma once

#include "core/context.h"
#include "recipe/volumes/chain.h"

namespace augfuse {

struct ChainRun {
  const Chain* chain;
  Clip in, out;   // one channel each; the output's slices lie one below the other
  Extent origin;  // of `in` within the whole volume
  double mask_fill;
};

void run_chains(const Device& device, std::span<const ChainRun> runs);

}  // namespace augfuse
