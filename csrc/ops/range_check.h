// Floats are taken to run from 0 to 1. Clamping an image on another scale would flatten it without
// a word, so whatever clamps first looks at a lattice of its pixels.
#pragma once

#include <atomic>

#include "core/context.h"
#include "core/levels.h"

namespace augfuse {

class RangeCheck {
 public:
  // Throws on a finite float that is plainly outside 0 to 1, unless the user gave the range.
  // On a GPU only the first few calls wait for the answer. After them a call now and then sends
  // some pixels to the host, and a later one reports them.
  void look_at(const Device& device, const Batch& images, const GivenLevels& given);

 private:
  std::atomic<uint64_t> calls_on_gpu_ = 0;
};

}  // namespace augfuse
