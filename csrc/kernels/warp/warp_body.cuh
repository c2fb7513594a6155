// The body of every warp kernel: it finds the positions of each quad, and gives them to a sampler.
#pragma once

#include "kernels/warp/positions.cuh"

namespace augfuse::cuda {

template <class Sampling, Maps kMaps, int kMoreRegisters = 0>
struct WarpBody : QuadBody {
  using Shared = std::conditional_t<kMaps == Maps::kOneInFloat, NoSharedMemory, SplineSquare>;
  static constexpr int kRegisters = (kMaps == Maps::kAny ? 128 : 64) + kMoreRegisters;

  AF_INLINE static void run(const Block& block, Shared& shared) {
    if constexpr (kMaps == Maps::kOneInFloat) {
      warp(block, square_of(block), {});
    } else {
      const Range maps = block.pass.maps;
      const bool has_spline = kMaps == Maps::kOneSpline ||
                              (maps.count && block.launch.float_maps[maps.first].knot_count);
      // Where float32 will not do for the whole square, it mostly does for the quarters.
      AF_KEEP_LOOP
      for (int quarter = kWhole; quarter < 4; ++quarter) {
        const Square part = quarter == kWhole ? square_of(block.afresh())
                                              : square_of(block.afresh()).quarter(quarter);
        if (lesser(part.size.width, part.size.height) <= 0) continue;
        const bool is_ready = !has_spline || shared.prepare(block.afresh(), part);
        if (is_ready || quarter != kWhole) {
          if (!is_ready) shared.list_positions(block, part);
          warp(block, part, {has_spline ? &shared : nullptr, !is_ready});
          if (quarter == kWhole) return;
        }
        block.barrier();
      }
    }
  }

 private:
  static constexpr int kWhole = -1;

  AF_INLINE static void warp(const Block& block, const Square& square, PreparedSpline spline) {
    each_quad(block, square, [&](const Block& block, Quad quad) {
      const bool nearest = Sampling::is_nearest(block.pass);
      Positions positions;
      positions.find<kMaps, Sampling::kNeedsMap>(block, quad, nearest, spline);
      Sampling::run(block, quad, positions, nearest);
    });
  }
};

inline Maps maps_of(const PackedPass& pass, const Tables& tables) {
  const PackedMap* map = pass.maps.count ? &tables.maps[pass.maps.first] : nullptr;
  if (pass.maps.count > 1 || (map && map->curve != Curve::kNone)) return Maps::kAny;
  return map && (map->knot_count > kFewKnots || !is_precise_in_float(*map)) ? Maps::kOneSpline
                                                                            : Maps::kOneInFloat;
}

}  // namespace augfuse::cuda
