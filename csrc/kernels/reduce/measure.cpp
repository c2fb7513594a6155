#include "kernels/reduce/measure.h"

#include <utility>

#include "cpu/parallel.h"
#include "kernels/reduce/reduce.h"

namespace augfuse {
namespace {

constexpr int kPixelsPerPartOnCpu = 1 << 17, kPixelsPerPartOnGpu = 1 << 14;

// Gives each measured image its parts, and memory for their tallies.
template <class Allocate>
void lay_out_tallies(Plan& plan, int pixels_per_part, Allocate allocate) {
  size_t bytes = 0;
  for (PackedPass& pass : plan.measured) {
    pass.parts = parts_for(pass.in.size, pixels_per_part);
    bytes += Tallies{pass}.bytes();
  }
  char* memory = static_cast<char*>(allocate(bytes));
  for (PackedPass& pass : plan.measured) {
    pass.out.data = std::exchange(memory, memory + Tallies{pass}.bytes());
  }
}

}  // namespace

void measure_on_cpu(Threads& threads, Plan& plan) {
  if (plan.measured.empty()) return;
  std::vector<Summary> memory;
  lay_out_tallies(plan, kPixelsPerPartOnCpu, [&](size_t bytes) -> void* {
    memory.resize(bytes / sizeof(Summary));
    return memory.data();
  });
  std::vector<std::pair<const PackedPass*, int>> parts;
  double nanoseconds = 0;
  for (const PackedPass& pass : plan.measured) {
    for (int part = 0; part < pass.parts; ++part) parts.emplace_back(&pass, part);
    const double elements = double(pass.in.size.height) * pass.in.size.width * pass.in.channels;
    nanoseconds += elements * (counts_bins(pass) ? 0.4 : 0.1);
  }
  cpu::parallel_for(
      threads, cpu::useful_workers(threads, nanoseconds), std::ssize(parts),
      [&](int64_t i) { AF_ACTIVE_SIMD(tally_part)(*parts[i].first, parts[i].second); });
  for (const PackedPass& pass : plan.measured) join_tallies(pass, &plan.numbers[pass.measured]);
}

std::vector<cuda::Job> measuring_jobs(Gpu& gpu, Plan& plan) {
  std::vector<cuda::Job> jobs;
  if (plan.measured.empty()) return jobs;
  lay_out_tallies(plan, kPixelsPerPartOnGpu, [&](size_t bytes) { return gpu.scratch(bytes); });
  for (const PackedPass& pass : plan.measured) jobs.push_back({&pass, tally_cuda_kernel(pass)});
  for (const PackedPass& pass : plan.measured) jobs.push_back({&pass, join_cuda_kernel()});
  return jobs;
}

}  // namespace augfuse
