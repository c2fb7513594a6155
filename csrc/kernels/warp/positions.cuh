// Where the four pixels of a quad sample the input, and how much of the fill each lets in.
#pragma once

#include "kernels/warp/spline_square.cuh"

namespace augfuse::cuda {

// Registers cannot be indexed, so a loop over a quad that is not unrolled uses these two.
AF_INLINE float select(const float (&quad)[kQuad], int i) {
  return i < 2 ? (i == 0 ? quad[0] : quad[1]) : (i == 2 ? quad[2] : quad[3]);
}
AF_INLINE void push(float (&quad)[kQuad], float last) {
  AF_UNROLL
  for (int i = 0; i < kQuad - 1; ++i) quad[i] = quad[i + 1];
  quad[kQuad - 1] = last;
}

// What a kernel is built for. The first two need far fewer registers than the last.
enum class Maps {
  kOneInFloat,  // at most one map, summed directly
  kOneSpline,   // prepared by the block
  kAny,
};

// The first map, as the block has prepared it.
struct PreparedSpline {
  const SplineSquare* square = nullptr;
  bool is_listed = false;
};

struct QuadPoints {
  float x[kQuad], y[kQuad];
};

struct Positions : QuadPoints {
  Coverage<float> coverage[kQuad] = {};
  bool meets_border = false;  // if not, `coverage` means nothing

  template <Maps kMaps, bool has_map>
  AF_INLINE void find(const Block& block, Quad quad, bool nearest, PreparedSpline spline) {
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      x[i] = static_cast<float>(quad.x) + static_cast<float>(i);
      y[i] = static_cast<float>(quad.y);
      if constexpr (kMaps != Maps::kOneInFloat) coverage[i] = Coverage<float>::full();
    }
    const Range maps = read<Range>(&block.pass.maps);
    const int count =
        kMaps == Maps::kAny ? maps.count : has_map || kMaps == Maps::kOneSpline || maps.count;
    AF_KEEP_LOOP
    for (int i = 0; i < count; ++i) {
      const int index = maps.first + i;
      const FloatMap& map = block.launch.float_maps[index];
      if (kMaps == Maps::kOneSpline || (i == 0 && spline.square)) {
        spline.is_listed ? spline.square->look_up(quad, x, y) : spline.square->map(quad, x, y);
      } else if (kMaps == Maps::kAny && map.curve != Curve::kNone) {
        map_curve(map, block.launch.float_knots);
      } else if (kMaps == Maps::kOneInFloat || map.is_precise_enough) {
        map_in_float(read_record(&map), block.launch.float_knots);
      } else {
        map_in_double(block.launch.tables, index);
      }
      confine<kMaps>(read_record(&map), nearest);
    }
  }

 private:
  AF_INLINE void map_in_float(const FloatMap& map, const Knot<float>* knots) {
    if (map.knot_count) return map_directly(map, knots + map.first_knot, map.knot_count, x, y);
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      const float column = x[i], row = y[i];
      x[i] = map.affine.xx * column + (map.affine.xy * row + map.affine.x0);
      y[i] = map.affine.yx * column + (map.affine.yy * row + map.affine.y0);
    }
  }

  // These two take one position at a time, which needs few registers.
  AF_INLINE void map_curve(const FloatMap& map, const Knot<float>* knots) {
    AF_KEEP_LOOP
    for (int turn = 0; turn < kQuad; ++turn) {
      float at_x = x[0], at_y = y[0];
      map_by_curve(map, knots + map.first_knot, at_x, at_y);
      push(x, at_x);
      push(y, at_y);
    }
  }

  AF_INLINE void map_in_double(const Tables& tables, int index) {
    AF_KEEP_LOOP
    for (int turn = 0; turn < kQuad; ++turn) {
      double exact_x[] = {x[0]}, exact_y[] = {y[0]};
      const PackedMap& exact = *pinned(tables.maps + index);
      map_directly(exact, tables.knots + exact.first_knot, exact.knot_count, exact_x, exact_y);
      push(x, static_cast<float>(exact_x[0]));
      push(y, static_cast<float>(exact_y[0]));
    }
  }

  // As unsigned integers, negative numbers and NaN are larger than any extent.
  AF_INLINE static bool are_within(const float (&positions)[kQuad], int extent) {
    uint32_t largest = 0;
    AF_UNROLL
    for (float position : positions) largest = greater(largest, bit_cast<uint32_t>(position));
    return largest <= bit_cast<uint32_t>(static_cast<float>(extent - 1));
  }

  template <Maps kMaps>
  AF_INLINE void confine(const FloatMap& map, bool nearest) {
    if (are_within(x, map.from.width) & are_within(y, map.from.height)) return;
    meets_border = true;
    if constexpr (kMaps == Maps::kOneInFloat) {
      AF_UNROLL
      for (auto& each : coverage) each = Coverage<float>::full();
    }
    // The usual border has a copy of its own, which has no branches.
    if (map.border != Border::kConstant || nearest) return confine_all(map, nearest);
    FloatMap constant = map;
    constant.border = Border::kConstant;
    confine_all(constant, false);
  }

  AF_INLINE void confine_all(const FloatMap& map, bool nearest) {
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) coverage[i].confine_to(map, nearest, x[i], y[i]);
  }
};

}  // namespace augfuse::cuda
