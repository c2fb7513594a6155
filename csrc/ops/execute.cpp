#include "ops/execute.h"

#include <algorithm>
#include <cmath>

#include "cpu/parallel.h"
#include "ops/gamma/tone_kernel.h"
#include "ops/grid_split/resize_kernel.h"
#include "ops/thin_plate_spline/warp_kernel.h"

namespace augfuse {
namespace {

// Several tasks per thread even out samples that drew different steps.
constexpr int kTasksPerWorker = 16;

cpu::Kernel* cpu_kernel(const Job& job) {
  if (job.source == Source::kSamePixel) return AF_ACTIVE_SIMD(tone_rows);
  if (job.source == Source::kResize) return AF_ACTIVE_SIMD(resize_rows);
  return AF_ACTIVE_SIMD(warp_rows);
}

// A rough guess, for deciding how many threads to wake and how to cut the work.
double nanoseconds(const Job& job) {
  const auto elements = [](const Image& image) {
    return double(image.size.height) * image.size.width * image.channels;
  };
  if (job.source == Source::kResize) return 0.1 * elements(job.in) + 0.2 * elements(job.out);
  if (job.source != Source::kSamePixel) return 0.4 * elements(job.out);
  return (job.out.type == DType::kUInt8 ? 0.03 : 0.2) * elements(job.out);
}

void execute_on_cpu(Threads& threads, const Plan& plan) {
  const Tables tables = plan.tables();
  double total = 0;
  for (const Job& job : plan.jobs) total += nanoseconds(job);
  const int workers = cpu::useful_workers(threads, total);

  struct Band {
    const Job& job;
    int top, bottom;
  };
  std::vector<Band> bands;
  for (const Job& job : plan.jobs) {
    const int height = job.out.size.height;
    const double parts = workers > 1 ? nanoseconds(job) / total * workers * kTasksPerWorker : 1;
    const int rows =
        divide_up(divide_up(height, int(std::ceil(parts))), cpu::kBandRows) * cpu::kBandRows;
    for (int top = 0; top < height; top += rows) {
      bands.push_back({job, top, std::min(top + rows, height)});
    }
  }
  cpu::parallel_for(threads, workers, std::ssize(bands), [&](int64_t index) {
    const Band& band = bands[index];
    cpu_kernel(band.job)(band.job, tables, band.top, band.bottom);
  });
}

void execute_on_gpu(Gpu& gpu, const Plan& plan) {
  // The warp kernel also takes jobs without a warp, which keeps a mixed batch to one launch.
  const bool only_runs = std::ranges::all_of(plan.jobs, [](const Job& job) {
    return as_runs(job).length && job.in.type == job.out.type && is_image_type(job.in.type);
  });
  std::vector<cuda::Kernel> kernels;
  for (const Job& job : plan.jobs) {
    kernels.push_back(only_runs                       ? tone_cuda_kernel(job)
                      : job.source == Source::kResize ? resize_cuda_kernel(job)
                                                      : warp_cuda_kernel(job));
  }
  cuda::run(gpu, plan, kernels.data());
}

}  // namespace

void execute(const Device& device, const Plan& plan) {
  if (plan.jobs.empty()) return;
  if (device.gpu) return execute_on_gpu(*device.gpu, plan);
  execute_on_cpu(device.threads, plan);
}

}  // namespace augfuse
