// The unit of work of every kernel: one image in, one image out, stored once.
// Jobs and tables are plain data, uploaded as they are to a GPU.
#pragma once

#include "core/stage.h"
#include "core/tone.h"

namespace augfuse {

// Where an output pixel's value comes from, before the tone steps.
enum class Source : uint8_t {
  kSamePixel,
  kResize,
  kBilinear,
  kNearest,
  kNearestBits,  // copied without conversion or tone, in any element type
};

struct Range {
  int first = 0, count = 0;
};

// The output is a window, `x` and `y`, on the input resized to `size`.
struct Resampling {
  Size size;
  Axis x, y;
};

struct Job {
  Image in, out;
  Range stages;  // in the order that positions pass through them: the last step first
  Range tones;
  Range scales;  // none, one for all channels, or one each
  Resampling resampling;
  uint64_t fill_bits = 0;  // for kNearestBits
  Source source = Source::kSamePixel;
  bool has_cutout = false;
};

struct Tables {
  const Stage* stages;
  const Knot<double>* knots;
  const Tone* tones;
  const ChannelScale* scales;

  AF_INLINE ChannelScale scale(const Job& job, int channel) const {
    return scales[job.scales.first + (job.scales.count > 1 ? channel : 0)];
  }
};

// A job in which position and channel do not matter, as unbroken runs of elements.
struct Runs {
  int64_t length = 0;  // 0 if the job cannot be seen this way
  int rows = 0, planes = 0;
};

AF_INLINE Runs as_runs(const Job& job) {
  const Image &in = job.in, &out = job.out;
  if (job.source != Source::kSamePixel || job.has_cutout || job.scales.count > 1) return {};
  Runs runs{in.size.width, in.size.height, in.channels};
  if (in.is_packed() && out.is_packed()) {
    runs = {runs.length * in.channels, runs.rows, 1};
  } else if (in.stride_x != 1 || out.stride_x != 1) {
    return {};
  }
  if (in.stride_y == runs.length && out.stride_y == runs.length) {
    runs = {runs.length * runs.rows, 1, runs.planes};
    if (in.stride_c == runs.length && out.stride_c == runs.length) {
      runs = {runs.length * runs.planes, 1, 1};
    }
  }
  return runs;
}

// Whether a job moves its elements unchanged.
AF_INLINE bool keeps_values(const Job& job) {
  return job.tones.count == 0 && job.scales.count == 0 && job.in.type == job.out.type;
}

}  // namespace augfuse
