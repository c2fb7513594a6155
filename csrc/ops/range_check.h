// Floats are taken to run from 0 to 1, and int16 from 0 to its top. Clamping or normalising an
// image on another scale would spoil it without a word, so the pass that reads it first watches for
// that.
#pragma once

#include <atomic>

#include "core/context.h"
#include "core/levels.h"
#include "core/watch.h"

namespace augfuse {

// The check of one call. On a GPU, only the first few calls of a recipe or operator wait for its
// answer. After them, the next call that finds the alarm raised reports it.
class RangeCheck {
 public:
  using CallCount = std::atomic<uint64_t>;

  RangeCheck(const Device& device, const Batch& images, const GivenLevels& given, CallCount& calls);

  // For the first pass over a sample. There is none if the type or the user settles the range.
  std::optional<Watch> watch_for(int64_t sample);
  // After the passes, throws if they met a finite value that is plainly on another scale. The
  // message counts samples from `first_sample`.
  void finish(int64_t first_sample = 0);

 private:
  Gpu* const gpu_;
  const DType type_;
  const bool knows_black_;
  CallCount& calls_;
  float* alarms_ = nullptr;  // one on a GPU, and else one for each sample
  std::vector<float> own_alarms_;
};

}  // namespace augfuse
