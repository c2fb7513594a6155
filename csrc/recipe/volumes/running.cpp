#include "recipe/volumes/running.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/plan.h"
#include "cpu/pages.h"
#include "kernels/execute.h"
#include "recipe/volumes/strides.h"

namespace augfuse {
namespace {

// Through an exact map, within which `extent` voxels must stay.
Clip viewed(const Clip& clip, const Affine3& map, const Extent& extent) {
  const Strides given = strides_of(clip);
  Strides strides = {};
  int64_t start = 0;
  for (int axis = 0; axis < 3; ++axis) {
    start += int64_t(map.shift[axis]) * given[axis];
    for (int own = 0; own < 3; ++own) strides[own] += int64_t(map.rows[axis][own]) * given[axis];
  }
  return clip_at(clip.first.advanced(start), extent, strides);
}

Clip cut(const Clip& clip, const Box& box) {
  return viewed(clip, Affine3::of_shift(box.first), box.extent);
}

// The outputs that an exact map takes from within its input. Its extent may have sides below 1.
Box shown_by(const VolumeMap& map) {
  const Affine3 back = map.affine.inverse();
  const Triple a = back({}), b = back({map.from[0] - 1.0, map.from[1] - 1.0, map.from[2] - 1.0});
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    box.first[axis] = std::max(int(std::min(a[axis], b[axis])), 0);
    box.extent[axis] =
        std::min(int(std::max(a[axis], b[axis])) + 1, map.to[axis]) - box.first[axis];
  }
  return box;
}

// Adds one pass of a chain to a plan.
struct Packer {
  Plan& plan;
  const ChainRun& run;
  const VolumePass& pass;
  Clip in, out;
  float* measured;

  void add() const {
    const size_t first = plan.passes.size();
    std::visit(*this, pass.sampler);
    for (PackedPass& packed : std::span(plan.passes).subspan(first)) packed.measured = measured;
    if (pass.measuring) plan.add_moments(in, measured + pass.measuring->first);
  }

  void operator()(const VolumeMap& map) const {
    if (map.kind == VolumeMap::Kind::kExact) return add_exact(map);
    PackedWarp warp = {};
    const auto form = [](const Triple& row, double constant) -> PackedWarp::Form {
      return {float(row[0]), float(row[1]), float(row[2]), float(constant)};
    };
    const float beyond = map.kind == VolumeMap::Kind::kResize ? 0 : 1;
    for (int axis = 0; axis < 3; ++axis) {
      const float last = map.from[axis] - 1;
      warp.places[axis] = form(map.affine.rows[axis], map.affine.shift[axis]);
      warp.limits[axis] = {-beyond, last + beyond, std::max(last - 1, 0.0f), std::min(last, 1.0f)};
    }
    warp.fill = map.fill;
    for (const auto& [frequency, phase, shift] : map.waves) {
      warp.waves[warp.wave_count++] = {form(frequency, std::fmod(phase, 1)),
                                       {float(shift[0]), float(shift[1]), float(shift[2])}};
    }
    const bool votes = holds_classes(run.chain->role);
    add_sampled(votes ? Sampling::kVote : Sampling::kTrilinear, warp);
    if (votes) plan.passes.back().fill_bits = element_bits(run.mask_fill, out.first.type);
  }

  void operator()(const VolumeFilter& filter) const {
    PackedFilter packed = {};
    for (int axis = 0; axis < 3; ++axis) {
      const auto& [count, firsts, weights] = filter.axes[axis];
      const int start = int(plan.numbers.size());
      packed.axes[axis] = {count, start, start + int(firsts.size())};
      plan.numbers.insert(plan.numbers.end(), firsts.begin(), firsts.end());
      plan.numbers.insert(plan.numbers.end(), weights.begin(), weights.end());
    }
    add_sampled(Sampling::kSeparable, packed);
  }

  template <class Record>
  void add_sampled(Sampling sampling, const Record& record) const {
    constexpr size_t kPerAlignment = alignof(Record) / sizeof(float);
    const size_t start = divide_up(plan.numbers.size(), kPerAlignment) * kPerAlignment;
    plan.numbers.resize(start + sizeof record / sizeof(float));
    memcpy(&plan.numbers[start], &record, sizeof record);
    Pass values(in.first.size);
    values.operations = pass.operations;
    plan.add({in.first}, {out.first}, values);
    PackedPass& packed = plan.passes.back();
    packed.sampling = sampling, packed.table = int(start);
    packed.slices = {in.stride_frame, int(in.frames), out.first.size.height};
    packed.out.size.height *= int(out.frames);
  }

  // Slice by slice, through the kernels for images.
  void add_exact(const VolumeMap& map) const {
    const Box shown = shown_by(map);
    if (std::ranges::min(shown.extent) < 1) return add_fill(map, 0, map.to[0]);
    const Clip view = viewed(in, map.affine.after(Affine3::of_shift(shown.first)), shown.extent);
    add_fill(map, 0, shown.first[0]);
    add_slices(map, view, shown.first);
    add_fill(map, shown.first[0] + shown.extent[0], map.to[0]);
  }

  // A pass needs an input, so one voxel stands in, out of sight.
  void add_fill(const VolumeMap& map, int first, int end) const {
    if (first < end)
      add_slices(map, clip_at(in.first, {end - first, 1, 1}, {0, 1, 1}), {first, -1, -1});
  }

  void add_slices(const VolumeMap& map, const Clip& view, const Extent& corner) const {
    const Size size = out.first.size;
    Pass slice(view.first.size);
    if (corner[1] != 0 || corner[2] != 0 || view.first.size != size) {
      Map shift = Map::of_shift(view.first.size, size, corner[2], corner[1], Border::kConstant);
      shift.set_fill({map.fill});
      slice.add(std::move(shift));
    }
    slice.operations = pass.operations;
    if (holds_classes(run.chain->role)) slice.exact_fill = run.mask_fill;
    plan.add(view, cut(out, {{corner[0]}, {int(view.frames), size.height, size.width}}), slice);
    for (PackedPass& packed : std::span(plan.passes).last(view.frames)) {
      packed.first_row = (corner[0] + packed.frame) * size.height, packed.frame = 0;
    }
  }
};

// A chain's table of measurements, and two buffers in which its passes take turns. The second is
// the output itself, if that is large enough and its voxels lie side by side.
struct Scratch {
  static constexpr size_t kAlignment = 256;
  std::array<size_t, 3> bytes = {};

  explicit Scratch(const ChainRun& run) {
    const std::vector<VolumePass>& passes = run.chain->passes;
    const auto bytes_of = [&](const VolumePass& pass) {
      return size_t(voxels_in(pass.extent())) * info(run.out.first.type).size;
    };
    bytes[0] = run.chain->measured_numbers * sizeof(float);
    for (size_t i = 0; i + 1 < passes.size(); ++i) {
      size_t& own = bytes[is_in_second(run, i) ? 2 : 1];
      own = std::max(own, bytes_of(passes[i]));
    }
    if (bytes[2] <= bytes_of(passes.back()) && run.out.first.stride_x == 1) bytes[2] = 0;
    for (size_t& each : bytes) each = divide_up(each, kAlignment) * kAlignment;
  }
  size_t total() const { return bytes[0] + bytes[1] + bytes[2]; }

  static bool is_in_second(const ChainRun& run, size_t pass) {
    return (run.chain->passes.size() - pass) % 2;
  }
  void* buffer_for(const ChainRun& run, size_t pass, char* memory) const {
    if (!is_in_second(run, pass)) return memory + bytes[0];
    return bytes[2] ? memory + bytes[0] + bytes[1] : run.out.first.data;
  }
};

// The axis of a pass's input along which its voxels are best neighbours: that of the output's rows,
// or that of its columns if the pass can turn each slice as it copies it.
int quickest_axis(const VolumePass& pass, const Clip& in, DType type) {
  const VolumeMap* map = std::get_if<VolumeMap>(&pass.sampler);
  if (!map || map->kind != VolumeMap::Kind::kExact) return 2;
  const auto source_of = [&](int own) {
    return map->affine.rows[0][own] ? 0 : map->affine.rows[1][own] ? 1 : 2;
  };
  const bool only_copies = pass.operations.empty() && in.first.type == type;
  const bool has_dense_columns = std::abs(strides_of(in)[source_of(1)]) == 1;
  return source_of(only_copies && has_dense_columns ? 1 : 2);
}

// The same pass of all chains, and on the CPU what reorders its input first.
struct Phase {
  Plan reordering, passes;
  std::unique_ptr<char[]> reordered;
};

// Phase i gains the chain's i-th pass.
void add_chain(std::vector<Phase>& phases, const ChainRun& run, char* memory, bool is_on_cpu) {
  const std::vector<VolumePass>& passes = run.chain->passes;
  const Scratch scratch(run);
  phases.resize(std::max(phases.size(), passes.size()));
  Clip in = run.in;
  for (size_t i = 0; i < passes.size(); ++i) {
    const Extent extent = passes[i].extent();
    Box box = passes[i].box;
    for (int axis = 0; i == 0 && axis < 3; ++axis) box.first[axis] -= run.origin[axis];
    Clip out = run.out;
    if (i + 1 < passes.size()) {
      out.first.data = scratch.buffer_for(run, i, memory);
      out = clip_at(out.first, extent, {int64_t{extent[1]} * extent[2], extent[2], 1});
    }
    auto& [reordering, plan, reordered] = phases[i];
    in = cut(in, box);
    if (is_on_cpu) {
      in = add_reordering(reordering, in, quickest_axis(passes[i], in, out.first.type), reordered);
    }
    Packer{plan, run, passes[i], in, out, reinterpret_cast<float*>(memory)}.add();
    in = out;
  }
}

}  // namespace

// A GPU takes all chains at once. The CPU takes one at a time, in the same memory.
void run_chains(const Device& device, std::span<const ChainRun> runs) {
  size_t bytes = 0;
  for (const ChainRun& run : runs) {
    bytes = device.gpu ? bytes + Scratch(run).total() : std::max(bytes, Scratch(run).total());
  }
  const std::unique_ptr<char[]> on_host(device.gpu ? nullptr : new char[bytes]);
  if (on_host) cpu::prefer_huge_pages(on_host.get(), bytes);
  char* memory =
      device.gpu && bytes ? static_cast<char*>(device.gpu->scratch(bytes)) : on_host.get();
  std::vector<Phase> phases;
  for (const ChainRun& run : runs) {
    add_chain(phases, run, memory, !device.gpu);
    if (device.gpu) memory += Scratch(run).total();
    if (device.gpu && &run != &runs.back()) continue;
    for (Phase& phase : phases) {
      execute(device, phase.reordering);
      execute(device, phase.passes);
    }
    phases.clear();
  }
}

}  // namespace augfuse
