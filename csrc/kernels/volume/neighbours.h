// The eight voxels around a place, and what a value or a class makes of them.
#pragma once

#include "core/packed_pass.h"

namespace augfuse {

// sin(2 pi turns), within 1e-5.
template <class F>
AF_INLINE F sine_of_turns(F turns) {
  constexpr float kFit[] = {-32.618011f, 66.241029f, -64.792863f, 25.13217f};
  const F rest = turns - round_to_even(turns), square = rest * rest;
  return rest * (0.25f - square) *
         (((kFit[0] * square + kFit[1]) * square + kFit[2]) * square + kFit[3]);
}

// They always lie inside the volume. Beyond its faces their weights fade, and the fill has the
// rest. Neighbour i is the second along the depth, height or width if it has the bit 4, 2 or 1.
template <class F>
struct Neighbours {
  IntLanes<F> first[3];
  F weights[3][2];

  AF_INLINE static Neighbours of(const PackedWarp& warp, float z, float y, F x) {
    F places[3];
    AF_UNROLL
    for (int axis = 0; axis < 3; ++axis) places[axis] = warp.places[axis](z, y, x);
    AF_KEEP_LOOP
    for (int i = 0; i < warp.wave_count; ++i) {
      const F height = sine_of_turns(warp.waves[i].turns(z, y, x));
      AF_UNROLL
      for (int axis = 0; axis < 3; ++axis) places[axis] += warp.waves[i].shift[axis] * height;
    }
    Neighbours found;
    AF_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const auto [low, high, last_first, has_second] = warp.limits[axis];
      const F place = clamp_or_low(places[axis], low, high);
      found.first[axis] = convert<IntLanes<F>>(clamp_or_low(place, 0, last_first));
      const F past = place - convert<F>(found.first[axis]);
      found.weights[axis][0] = most_of(1.0f - magnitude(past), F{});
      found.weights[axis][1] = most_of(least_of(past, 2.0f - past), F{}) * has_second;
    }
    return found;
  }

  // The same weights for a place well inside, from how far it lies past its first neighbour.
  AF_INLINE static Neighbours inside(const F (&pasts)[3]) {
    return {
        {},
        {{1.0f - pasts[0], pasts[0]}, {1.0f - pasts[1], pasts[1]}, {1.0f - pasts[2], pasts[2]}}};
  }

  AF_INLINE F share_of_fill() const {
    return 1.0f - (weights[0][0] + weights[0][1]) * (weights[1][0] + weights[1][1]) *
                      (weights[2][0] + weights[2][1]);
  }

  AF_INLINE F weighted_sum(const F (&values)[8]) const {
    const auto along = [&](int axis, F a, F b) {
      return weights[axis][0] * a + weights[axis][1] * b;
    };
    const F near = along(1, along(2, values[0], values[1]), along(2, values[2], values[3]));
    const F far = along(1, along(2, values[4], values[5]), along(2, values[6], values[7]));
    return along(0, near, far);
  }

  AF_INLINE F blend(const F (&values)[8], float fill) const {
    const F share = share_of_fill(), sum = weighted_sum(values);
    return share == 0.0f ? sum : share == 1.0f ? splat<F>(fill) : sum + fill * share;
  }

  template <class Class>
  AF_INLINE static auto differ(const Class (&classes)[8]) {
    Class differences = {};
    AF_UNROLL
    for (int i = 1; i < 8; ++i) differences |= classes[i] ^ classes[0];
    return differences != 0;
  }

  // Where this is false, the vote goes to the first neighbour.
  template <class Class>
  AF_INLINE auto is_contested(const Class (&classes)[8], Class fill) const {
    return differ(classes) | ((classes[0] != fill) & (share_of_fill() > 0.25f));
  }

  // The class with the most weight, or the lowest of those that tie.
  template <class Class>
  AF_INLINE Class vote(const Class (&classes)[8], Class fill) const {
    F shares[8], most = share_of_fill();
    AF_UNROLL
    for (int i = 0; i < 8; ++i) {
      shares[i] = weights[0][i / 4] * weights[1][i / 2 % 2] * weights[2][i % 2];
      most += classes[i] == fill ? shares[i] : F{};
    }
    Class winner = fill;
    AF_UNROLL
    for (int i = 0; i < 8; ++i) {
      F total = shares[i];  // which is complete for the first neighbour of each class
      AF_UNROLL
      for (int j = i + 1; j < 8; ++j) total += classes[j] == classes[i] ? shares[j] : F{};
      const auto wins = (total > most) | ((total == most) & (classes[i] < winner));
      winner = wins ? classes[i] : winner;
      most = wins ? total : most;
    }
    return winner;
  }
};

// How far apart a volume's voxels are, and its neighbours, which coincide along a side of one.
struct VoxelSteps {
  int64_t strides[3], to_second[3];

  AF_INLINE VoxelSteps(const Image& in, const Slices& slices)
      : strides{slices.stride, in.stride_y, in.stride_x},
        to_second{slices.in_depth > 1 ? slices.stride : 0, in.size.height > 1 ? in.stride_y : 0,
                  in.size.width > 1 ? in.stride_x : 0} {}

  AF_INLINE int64_t to_voxel(int z, int y, int x) const {
    return z * strides[0] + y * strides[1] + x * strides[2];
  }
  AF_INLINE int64_t to_neighbour(int i) const {
    return (i & 4 ? to_second[0] : 0) + (i & 2 ? to_second[1] : 0) + (i & 1 ? to_second[2] : 0);
  }
};

}  // namespace augfuse
