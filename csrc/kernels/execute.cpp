#include "kernels/execute.h"

#include <algorithm>
#include <cmath>

#include "cpu/parallel.h"
#include "cuda/runtime.h"
#include "kernels/blend/blend.h"
#include "kernels/copy/convert.h"
#include "kernels/copy/copy.h"
#include "kernels/effects/effects.h"
#include "kernels/filter/filter.h"
#include "kernels/merge/merge.h"
#include "kernels/pointwise/pointwise.h"
#include "kernels/reduce/measure.h"
#include "kernels/resample/resample.h"
#include "kernels/volume/volume.h"
#include "kernels/warp/picking.h"
#include "kernels/warp/warp.h"

namespace augfuse {
namespace {

// Several tasks per thread even out samples that drew different steps.
constexpr int kTasksPerWorker = 16;

void run_on_cpu(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  const auto run = [&](cpu::Kernel* kernel) { kernel(pass, tables, top, bottom); };
  if (pass.canvas.count) return run(AF_ACTIVE_SIMD(warp_rows));
  switch (pass.sampling) {
    case Sampling::kSamePixel:
      if (is_plain_turn(pass, tables)) return run(AF_ACTIVE_SIMD(turn_rows));
      return run(is_plain_copy(pass, tables) ? AF_ACTIVE_SIMD(copy_rows)
                                             : AF_ACTIVE_SIMD(pointwise_rows));
    case Sampling::kConvert:
      return run(convert_rows);
    case Sampling::kResize:
      return run(AF_ACTIVE_SIMD(resample_rows));
    case Sampling::kConvolve:
      return run(AF_ACTIVE_SIMD(convolve_rows));
    case Sampling::kEffect:
      return run(effect_kernel(pass.effect.kind));
    case Sampling::kBlend:
      return run(AF_ACTIVE_SIMD(blend_rows));
    case Sampling::kPaste:
      return run(AF_ACTIVE_SIMD(paste_rows));
    case Sampling::kMerge:
      return run(AF_ACTIVE_SIMD(merge_rows));
    case Sampling::kNearest:
    case Sampling::kNearestBits:
      if (is_plain_shift(pass, tables)) return shift_rows(pass, tables, top, bottom, run_on_cpu);
      if (is_plain_turn(pass, tables)) return run(AF_ACTIVE_SIMD(turn_rows));
      if (picks_rows_and_columns(pass, tables)) return run(AF_ACTIVE_SIMD(pick_rows));
      return run(is_plain_copy(pass, tables) ? AF_ACTIVE_SIMD(copy_rows)
                                             : AF_ACTIVE_SIMD(warp_rows));
    case Sampling::kBilinear:
    case Sampling::kBicubic:
      return run(AF_ACTIVE_SIMD(warp_rows));
    case Sampling::kTrilinear:
      return run(AF_ACTIVE_SIMD(trilinear_rows));
    case Sampling::kVote:
      return run(AF_ACTIVE_SIMD(vote_rows));
    case Sampling::kSeparable:
      return run(AF_ACTIVE_SIMD(separable_rows));
  }
}

cuda::Kernel cuda_kernel(const PackedPass& pass, const Tables& tables) {
  switch (pass.sampling) {
    case Sampling::kSamePixel:
      if (!is_image_type(pass.in.type)) return warp_cuda_kernel(pass, tables);
      return as_runs(pass).length && pass.in.type == pass.out.type ? pointwise_cuda_kernel(pass)
                                                                   : strided_cuda_kernel(pass);
    case Sampling::kConvert:
      return convert_cuda_kernel();
    case Sampling::kResize:
      return resample_cuda_kernel(pass);
    case Sampling::kConvolve:
      return convolve_cuda_kernel(pass);
    case Sampling::kEffect:
      return effect_cuda_kernel(pass);
    case Sampling::kBicubic:
      return cubic_cuda_kernel(pass);
    case Sampling::kBlend:
      return blend_cuda_kernel(pass);
    case Sampling::kPaste:
      return paste_cuda_kernel();
    case Sampling::kMerge:
      return merge_cuda_kernel(pass);
    case Sampling::kBilinear:
    case Sampling::kNearest:
    case Sampling::kNearestBits:
      return (pass.canvas.count ? canvas_cuda_kernel : warp_cuda_kernel)(pass, tables);
    case Sampling::kTrilinear:
      return trilinear_cuda_kernel();
    case Sampling::kVote:
      return vote_cuda_kernel(pass);
    case Sampling::kSeparable:
      return separable_cuda_kernel();
  }
  __builtin_unreachable();
}

// A rough guess, for deciding how many threads to wake and how to cut the work.
double nanoseconds(const PackedPass& pass) {
  const auto elements = [](const Image& image) {
    return double(image.size.height) * image.size.width * image.channels;
  };
  if (pass.sampling == Sampling::kResize) return 0.1 * elements(pass.in) + 0.2 * elements(pass.out);
  if (pass.sampling != Sampling::kSamePixel) return 0.4 * elements(pass.out);
  return (pass.out.type == DType::kUInt8 && !pass.reads ? 0.03 : 0.2) * elements(pass.out);
}

void execute_on_cpu(Threads& threads, Plan& plan) {
  const auto measured_tables = measure_on_cpu(threads, plan);
  const Tables tables = plan.tables();
  double total = 0;
  for (const PackedPass& pass : plan.passes) total += nanoseconds(pass);
  const int workers = cpu::useful_workers(threads, total);

  struct Band {
    const PackedPass& pass;
    int top, bottom;
  };
  std::vector<Band> bands;
  for (const PackedPass& pass : plan.passes) {
    const int height = pass.out.size.height;
    const double parts = workers > 1 ? nanoseconds(pass) / total * workers * kTasksPerWorker : 1;
    const int rows =
        divide_up(divide_up(height, int(std::ceil(parts))), cpu::kBandRows) * cpu::kBandRows;
    for (int top = 0; top < height; top += rows) {
      bands.push_back({pass, top, std::min(top + rows, height)});
    }
  }
  cpu::parallel_for(threads, workers, std::ssize(bands), [&](int64_t index) {
    const Band& band = bands[index];
    run_on_cpu(band.pass, tables, band.top, band.bottom);
  });
}

void execute_on_gpu(Gpu& gpu, Plan& plan) {
  const Tables tables = plan.tables();
  std::vector<cuda::Job> jobs = measuring_jobs(gpu, plan);
  jobs.reserve(jobs.size() + plan.passes.size());
  for (const PackedPass& pass : plan.passes) jobs.push_back({&pass, cuda_kernel(pass, tables)});
  cuda::run(gpu, plan, jobs);
}

}  // namespace

void execute(const Device& device, Plan& plan) {
  if (plan.passes.empty()) return;
  if (!device.gpu) return execute_on_cpu(device.threads, plan);
  // Without CUDA, nothing then refers to the kernels, and the linker drops the code that picks
  // them.
  cuda::kIsBuilt ? execute_on_gpu(*device.gpu, plan) : cuda::require_ready(nullptr);
}

}  // namespace augfuse
