#include "recipe/volumes/foreground.h"

#include <map>

#include "core/error.h"
#include "kernels/execute.h"
#include "recipe/mask_runs.h"
#include "recipe/volumes/strides.h"

namespace augfuse {
namespace {

// Calls body(class, y, first, length).
template <class Body>
void for_each_foreground_run(const Image& slice, Body body) {
  for_each_run(slice, [&](uint64_t bits, int y, int first, int end) {
    const double value = bits ? read_number(&bits, slice.type, 0) : 0;
    if (value > 0) body(value, y, first, end - first);
  });
}

Extent find_voxel(const Clip& mask, double wanted, double slice, double count, int64_t before) {
  constexpr const char* kStale = "its foreground was found in another mask; find it anew";
  require(slice >= 0 && slice < double(mask.frames), kStale);
  Extent voxel = {};
  int64_t seen = 0;
  for_each_foreground_run(mask.frame(int(slice)), [&](double value, int y, int first, int length) {
    if (value != wanted) return;
    if (before >= seen && before < seen + length) {
      voxel = {int(slice), y, first + int(before - seen)};
    }
    seen += length;
  });
  require(double(seen) == count, kStale);
  return voxel;
}

}  // namespace

std::vector<double> count_foreground(const Clip& given) {
  Plan plan;
  std::unique_ptr<char[]> memory;
  const Clip mask = add_reordering(plan, given, 2, memory);
  Threads own_thread;
  execute({own_thread}, plan);

  std::map<std::pair<double, int>, int64_t> counts;
  for (int z = 0; z < mask.frames; ++z) {
    for_each_foreground_run(
        mask.frame(z), [&](double value, int, int, int length) { counts[{value, z}] += length; });
  }
  std::vector<double> rows;
  for (const auto& [key, count] : counts) {
    rows.insert(rows.end(), {key.first, double(key.second), double(count)});
  }
  return rows;
}

std::optional<Extent> draw_foreground_voxel(const GivenVolume& volume, RandomStream& random) {
  if (!volume.mask) return std::nullopt;
  const std::vector<double> rows =
      volume.foreground ? *volume.foreground : count_foreground(*volume.mask);
  std::map<double, double> totals;
  for (size_t i = 0; i < rows.size(); i += kForegroundColumns) {
    require(rows[i] > 0 && rows[i + 2] >= 1 && rows[i + 2] <= kMaxVoxels,
            "its foreground must be what volumes.find_foreground gives");
    if (rows[i] != volume.mask_fill) totals[rows[i]] += rows[i + 2];
  }
  if (totals.empty()) return std::nullopt;
  const auto [chosen, total] = *std::next(totals.begin(), random.integer(0, totals.size() - 1));
  double before = std::floor(random.next() * total);
  for (size_t i = 0; i < rows.size(); i += kForegroundColumns) {
    if (rows[i] != chosen) continue;
    if (before < rows[i + 2]) {
      return find_voxel(*volume.mask, chosen, rows[i + 1], rows[i + 2], int64_t(before));
    }
    before -= rows[i + 2];
  }
  return std::nullopt;
}

}  // namespace augfuse
