#include "cuda/launch.h"

#include <algorithm>
#include <climits>

#include "core/context.h"
#include "core/error.h"
#include "core/plan.h"
#include "cuda/runtime.h"

namespace augfuse::cuda {
namespace {

// Tables laid end to end, for a single copy to the device.
class Parcel {
 public:
  template <class T>
  struct Slot {
    size_t offset;
    const T* in(const void* parcel) const {
      return reinterpret_cast<const T*>(static_cast<const std::byte*>(parcel) + offset);
    }
  };

  template <class T>
  Slot<T> add(const std::vector<T>& table) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= kAlignment);
    const size_t offset = divide_up(bytes_.size(), kAlignment) * kAlignment;
    const auto added = std::as_bytes(std::span(table));
    bytes_.resize(offset);
    bytes_.insert(bytes_.end(), added.begin(), added.end());
    return {offset};
  }
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  static constexpr size_t kAlignment = 16;
  std::vector<std::byte> bytes_;
};

// The jobs that one kernel takes.
struct Group {
  Kernel kernel;
  std::vector<Job> jobs;
  std::vector<int> first_blocks;
  int64_t blocks = 0, blocks_per_job = 0;

  void add(const Job& job) {
    const int64_t needed = kernel.blocks(job);
    require(needed <= INT_MAX - blocks, "the batch is too large for one CUDA launch; split it");
    blocks_per_job = jobs.empty() || needed == blocks_per_job ? needed : 0;
    jobs.push_back(job);
    first_blocks.push_back(static_cast<int>(blocks));
    blocks += needed;
  }
};

std::vector<Group> group_by_kernel(const Plan& plan, const Kernel* kernels) {
  std::vector<Group> groups;
  for (size_t i = 0; i < plan.jobs.size(); ++i) {
    auto group = std::ranges::find_if(
        groups, [&](const Group& group) { return group.kernel.start == kernels[i].start; });
    if (group == groups.end()) group = groups.insert(group, {kernels[i], {}, {}});
    group->add(plan.jobs[i]);
  }
  return groups;
}

}  // namespace

void run(Gpu& gpu, const Plan& plan, const Kernel* kernels) {
  require_ready(gpu.stream());
  std::vector<FloatMaps> maps;
  for (const Stage& stage : plan.stages) {
    maps.push_back({stage.affine.as<float>(), stage.to_knots.as<float>()});
  }
  std::vector<Knot<float>> rounded;
  for (const Knot<double>& knot : plan.knots) {
    rounded.push_back({float(knot.x), float(knot.y), float(knot.weight_x), float(knot.weight_y)});
  }

  Parcel parcel;
  const auto stages = parcel.add(plan.stages);
  const auto knots = parcel.add(plan.knots);
  const auto tones = parcel.add(plan.tones);
  const auto scales = parcel.add(plan.scales);
  const auto float_maps = parcel.add(maps);
  const auto float_knots = parcel.add(rounded);
  const std::vector<Group> groups = group_by_kernel(plan, kernels);
  std::vector<std::pair<Parcel::Slot<Job>, Parcel::Slot<int>>> slots;
  for (const Group& group : groups) {
    slots.push_back({parcel.add(group.jobs), parcel.add(group.first_blocks)});
  }

  const void* device = gpu.upload(parcel.bytes());
  const Tables tables{stages.in(device), knots.in(device), tones.in(device), scales.in(device)};
  for (size_t i = 0; i < groups.size(); ++i) {
    const Group& group = groups[i];
    group.kernel.start(
        {slots[i].first.in(device), slots[i].second.in(device), static_cast<int>(group.jobs.size()),
         static_cast<int>(group.blocks), static_cast<int>(group.blocks_per_job), tables,
         float_maps.in(device), float_knots.in(device)},
        gpu.stream());
  }
}

}  // namespace augfuse::cuda
