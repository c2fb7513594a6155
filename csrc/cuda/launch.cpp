#include "cuda/launch.h"

#include <algorithm>
#include <climits>

#include "core/context.h"
#include "core/error.h"
#include "core/plan.h"
#include "cuda/runtime.h"

namespace augfuse::cuda {
namespace {

constexpr size_t kMostGridRows = 65535;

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

  // The memory is kept from call to call, since faulting it in costs more than filling it.
  Parcel() { bytes_.clear(); }

  template <class T>
  Slot<T> add(const std::vector<T>& table) {
    return add(table, std::identity{});
  }

  // Adds convert(entry) for each entry.
  template <class Entry, class Convert>
  auto add(const std::vector<Entry>& entries, Convert convert) {
    using T = std::decay_t<std::invoke_result_t<Convert, const Entry&>>;
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= kAlignment);
    const size_t offset = divide_up(bytes_.size(), kAlignment) * kAlignment;
    bytes_.resize(offset + entries.size() * sizeof(T));
    std::ranges::transform(entries, reinterpret_cast<T*>(bytes_.data() + offset), convert);
    return Slot<T>{offset};
  }
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  static constexpr size_t kAlignment = 16;
  static inline thread_local std::vector<std::byte> bytes_;
};

FloatMap in_float(const PackedMap& map) {
  return {map.affine.as<float>(),
          map.from,
          map.first_knot,
          map.knot_count,
          map.fill,
          map.border,
          map.curve,
          is_precise_in_float(map),
          map.to_knots.as<float>(),
          map.lattice};
}

// The passes that one kernel takes.
struct Group {
  Kernel kernel;
  std::vector<const PackedPass*> passes;
  std::vector<int> first_blocks;
  int64_t blocks = 0, blocks_per_pass = 0;

  void add(const PackedPass& pass) {
    const int64_t needed = kernel.blocks(pass);
    require(needed <= INT_MAX - blocks, "the batch is too large for one CUDA launch; split it");
    blocks_per_pass =
        (passes.empty() || needed == blocks_per_pass) && passes.size() < kMostGridRows ? needed : 0;
    passes.push_back(&pass);
    first_blocks.push_back(static_cast<int>(blocks));
    blocks += needed;
  }
};

std::vector<Group> group_by_kernel(std::span<const Job> jobs) {
  std::vector<Group> groups;
  for (const Job& job : jobs) {
    auto group = std::ranges::find_if(
        groups, [&](const Group& group) { return group.kernel.start == job.kernel.start; });
    if (group == groups.end()) group = groups.insert(group, {job.kernel, {}, {}});
    group->add(*job.pass);
  }
  return groups;
}

}  // namespace

void run(Gpu& gpu, const Plan& plan, std::span<const Job> jobs) {
  require_ready(gpu.stream());
  Parcel parcel;
  const auto maps = parcel.add(plan.maps);
  const auto knots = parcel.add(plan.knots);
  const auto operations = parcel.add(plan.operations);
  const auto numbers = parcel.add(plan.numbers);
  const auto parts = parcel.add(plan.parts);
  const auto float_maps = parcel.add(plan.maps, in_float);
  const auto float_knots =
      parcel.add(plan.knots, [](const Knot<double>& knot) { return knot.as<float>(); });
  const std::vector<Group> groups = group_by_kernel(jobs);
  std::vector<std::pair<Parcel::Slot<PackedPass>, Parcel::Slot<int>>> slots;
  for (const Group& group : groups) {
    slots.push_back(
        {parcel.add(group.passes, [](const PackedPass* pass) -> auto& { return *pass; }),
         parcel.add(group.first_blocks)});
  }

  const void* device = gpu.upload(parcel.bytes());
  const Tables tables{maps.in(device), knots.in(device), operations.in(device), numbers.in(device),
                      parts.in(device)};
  for (size_t i = 0; i < groups.size(); ++i) {
    const Group& group = groups[i];
    group.kernel.start({slots[i].first.in(device), slots[i].second.in(device),
                        static_cast<int>(group.passes.size()), static_cast<int>(group.blocks),
                        static_cast<int>(group.blocks_per_pass), tables, float_maps.in(device),
                        float_knots.in(device)},
                       gpu.stream());
  }
}

}  // namespace augfuse::cuda
