#include "kernels/reduce/measure.h"

#include "cpu/parallel.h"
#include "kernels/effects/clahe.h"
#include "kernels/reduce/moments.h"
#include "kernels/reduce/reduce.h"

namespace augfuse {
namespace {

constexpr int kPixelsPerPartOnCpu = 1 << 17, kPixelsPerPartOnGpu = 1 << 14;

int parts_of(const PackedPass& pass, int pixels_per_part) {
  if (takes_moments(pass)) return pass.slices.in_depth;
  const Size tiles = pass.measurement.tiles;
  return is_by_tiles(pass) ? tiles.height * tiles.width : parts_for(pass.in.size, pixels_per_part);
}

// Gives each measured image memory for its table and for the tallies of its parts.
template <class Allocate>
void lay_out_tallies(Plan& plan, Allocate allocate) {
  const auto table_bytes = [](const PackedPass& pass) {
    const size_t bytes = pass.measurement.table_size(pass.in.channels) * sizeof(float);
    return divide_up(bytes, alignof(Summary)) * alignof(Summary);
  };
  const auto own_bytes = [&](const PackedPass& pass) {
    return takes_moments(pass) ? pass.parts * sizeof(Moments)
                               : table_bytes(pass) + Tallies{pass}.bytes();
  };
  size_t bytes = 0;
  for (const PackedPass& pass : plan.measured) bytes += own_bytes(pass);
  char* memory = static_cast<char*>(allocate(bytes));
  for (auto reader = plan.measuring.begin(); PackedPass& pass : plan.measured) {
    pass.out.data = memory;
    if (!pass.measured) {
      pass.measured = plan.passes[*reader++].measured = reinterpret_cast<float*>(memory);
      pass.out.data = memory + table_bytes(pass);
    }
    memory += own_bytes(pass);
  }
}

void tally_on_cpu(const PackedPass& pass, int part) {
  if (takes_moments(pass)) return AF_ACTIVE_SIMD(tally_slice)(pass, part);
  (is_by_tiles(pass) ? AF_ACTIVE_SIMD(equalize_tile) : AF_ACTIVE_SIMD(tally_part))(pass, part);
}

void join_on_cpu(const PackedPass& pass) {
  if (takes_moments(pass)) return join_moments(pass, [&](int i, float x) { pass.measured[i] = x; });
  if (!is_by_tiles(pass)) join_tallies(pass);
}

cuda::Kernel tally_on_gpu(const PackedPass& pass) {
  if (takes_moments(pass)) return tally_slices_cuda_kernel();
  return (is_by_tiles(pass) ? tile_cuda_kernel : tally_cuda_kernel)(pass);
}

}  // namespace

std::unique_ptr<char[]> measure_on_cpu(Threads& threads, Plan& plan) {
  std::unique_ptr<char[]> memory;
  if (plan.measured.empty()) return memory;
  for (PackedPass& pass : plan.measured) {
    pass.parts = counts_in_place(pass) ? 1 : parts_of(pass, kPixelsPerPartOnCpu);
  }
  lay_out_tallies(plan, [&](size_t bytes) -> void* {
    memory = std::make_unique_for_overwrite<char[]>(bytes);
    return memory.get();
  });
  std::vector<std::pair<const PackedPass*, int>> parts;
  double nanoseconds = 0;
  for (const PackedPass& pass : plan.measured) {
    for (int part = 0; part < pass.parts; ++part) parts.emplace_back(&pass, part);
    const double elements = double(pass.in.size.height) * pass.in.size.width *
                            std::max(pass.in.channels, pass.slices.in_depth);
    nanoseconds += elements * (counts_bins(pass) || is_by_tiles(pass) ? 0.4 : 0.1);
  }
  cpu::parallel_for(threads, cpu::useful_workers(threads, nanoseconds), std::ssize(parts),
                    [&](int64_t i) { tally_on_cpu(*parts[i].first, parts[i].second); });
  for (const PackedPass& pass : plan.measured) join_on_cpu(pass);
  return memory;
}

std::vector<cuda::Job> measuring_jobs(Gpu& gpu, Plan& plan) {
  std::vector<cuda::Job> jobs;
  if (plan.measured.empty()) return jobs;
  for (PackedPass& pass : plan.measured) pass.parts = parts_of(pass, kPixelsPerPartOnGpu);
  lay_out_tallies(plan, [&](size_t bytes) { return gpu.scratch(bytes); });
  for (const PackedPass& pass : plan.measured) {
    if (counts_in_place(pass)) jobs.push_back({&pass, clear_cuda_kernel()});
  }
  for (const PackedPass& pass : plan.measured) jobs.push_back({&pass, tally_on_gpu(pass)});
  for (const PackedPass& pass : plan.measured) {
    if (is_by_tiles(pass)) continue;
    jobs.push_back({&pass, takes_moments(pass) ? join_moments_cuda_kernel() : join_cuda_kernel()});
  }
  return jobs;
}

}  // namespace augfuse
