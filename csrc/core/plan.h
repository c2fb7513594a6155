// Collects the jobs of one pass over a batch.
#pragma once

#include <vector>

#include "core/job.h"
#include "core/warp.h"

namespace augfuse {

// What one pass does to a sample.
struct Pass {
  std::optional<Resampling> resampling;  // excludes warps
  std::vector<Warp> warps;               // in the order of the steps
  std::vector<Tone> tones;
  std::vector<ChannelScale> scales;
  bool nearest = false;
};

struct Plan {
  std::vector<Job> jobs;
  std::vector<Stage> stages;
  std::vector<Knot<double>> knots;
  std::vector<Tone> tones;
  std::vector<ChannelScale> scales;

  // Adds one job per frame. `fill` overrides the warps' own, exactly, in a pass over a mask.
  void add(const Clip& in, const Clip& out, const Pass& pass,
           std::optional<double> fill = std::nullopt);
  Tables tables() const { return {stages.data(), knots.data(), tones.data(), scales.data()}; }
};

}  // namespace augfuse
