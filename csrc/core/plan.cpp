#include "core/plan.h"

#include <algorithm>

namespace augfuse {
namespace {

template <class T>
Range extend(std::vector<T>& table, const std::vector<T>& rows) {
  const Range range{static_cast<int>(table.size()), static_cast<int>(rows.size())};
  table.insert(table.end(), rows.begin(), rows.end());
  return range;
}

}  // namespace

void Plan::add(const Clip& in, const Clip& out, const Pass& pass, std::optional<double> fill) {
  Job job;
  job.in = in.first;
  job.out = out.first;
  job.tones = extend(tones, pass.tones);
  job.scales = extend(scales, pass.scales);
  job.has_cutout = std::ranges::count(pass.tones, Tone::kCutout, &Tone::kind) > 0;
  job.stages = {static_cast<int>(stages.size()), static_cast<int>(pass.warps.size())};
  for (auto warp = pass.warps.rbegin(); warp != pass.warps.rend(); ++warp) {
    stages.push_back(warp->stage);
    stages.back().first_knot = extend(knots, warp->knots).first;
  }

  if (pass.resampling) {
    job.source = Source::kResize;
    job.resampling = *pass.resampling;
  } else if (!pass.warps.empty()) {
    job.source = pass.nearest ? Source::kNearest : Source::kBilinear;
    // Copying keeps a float's sign of zero and NaN payload. Integers are faster in the sampler.
    if (!fill && pass.nearest && pass.warps.size() == 1 && info(job.in.type).is_float) {
      fill = pass.warps[0].stage.fill;
    }
  }
  if (fill && keeps_values(job) && !as_runs(job).length) {
    job.source = Source::kNearestBits;
    job.fill_bits = element_bits(*fill, job.out.type);
  }

  for (int64_t frame = 0; frame < in.frames; ++frame) {
    job.in = in.frame(frame);
    job.out = out.frame(frame);
    jobs.push_back(job);
  }
}

}  // namespace augfuse
