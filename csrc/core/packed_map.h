// What a kernel needs of a `Map`, as plain data: from an output position to an input position.
#pragma once

#include "core/geometry.h"
#include "core/image.h"
#include "core/logarithm.h"
#include "core/sampling.h"

namespace augfuse {

// A control point of a spline. It adds weight * s * log2(s) to a position at squared distance s.
template <class Real>
struct alignas(16) Knot {
  Real x, y, weight_x, weight_y;
};

// Added to a squared distance so that its logarithm is finite on the knot itself.
inline constexpr float kTinySquare = 1e-30f;

// position = affine(u) + the knots' terms at u, where u = to_knots(output position).
// Without knots, `to_knots` is the identity.
struct PackedMap {
  Affine<double> affine = {};
  Affine<double> to_knots = {};  // scales and shifts only
  int first_knot = 0, knot_count = 0;
  Size from = {};  // of the input
  float fill = 0;
  Border border = Border::kConstant;
  bool is_whole_shift = false;  // by whole pixels, perhaps mirrored
  float float_error = 0;        // bounds, in pixels, what summing all the knots in float32 adds
};

// The fill that a chain of maps has let in so far.
template <class F>
struct Coverage {
  F cover, backdrop;

  AF_INLINE static Coverage full() { return {splat<F>(1.0f), F{}}; }

  // Applies the border of `map` to a position that it has just mapped.
  AF_INLINE void confine_to(const PackedMap& map, bool nearest, F& x, F& y) {
    const F before = cover;
    x = confine(x, map.from.width, map.border, nearest, cover);
    y = confine(y, map.from.height, map.border, nearest, cover);
    backdrop += (before - cover) * map.fill;
  }
  AF_INLINE F blend(F sample) const {
    return cover == 1.0f ? sample : weigh(cover, sample) + backdrop;
  }
};

// s * log2(s) at the offset (dx, dy) from a knot.
template <class Real>
AF_INLINE Real radial(Real dx, Real dy) {
  const Real square = dx * dx + (dy * dy + kTinySquare);
  if constexpr (std::is_same_v<Real, double>) {
    return square * log2_precise(square);
  } else {
#ifdef __CUDA_ARCH__
    float logarithm;
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(logarithm) : "f"(square));
    return square * logarithm;
#else
    return square * log2_ratio(square, make_divisor(1));
#endif
  }
}

// Maps N positions through a map by summing all of its knots. `maps` is the map itself, or its
// two affine parts in float32.
template <class Maps, class Real, int N>
AF_INLINE void map_directly(const Maps& maps, const Knot<Real>* knots, int count, Real (&x)[N],
                            Real (&y)[N]) {
  Real sum_x[N] = {}, sum_y[N] = {};
  if (count) {
    AF_UNROLL
    for (int i = 0; i < N; ++i) maps.to_knots.apply(x[i], y[i]);
  }
  for (int k = 0; k < count; ++k) {
    const Knot<Real> knot = knots[k];
    AF_UNROLL
    for (int i = 0; i < N; ++i) {
      const Real term = radial(x[i] - knot.x, y[i] - knot.y);
      sum_x[i] += knot.weight_x * term;
      sum_y[i] += knot.weight_y * term;
    }
  }
  AF_UNROLL
  for (int i = 0; i < N; ++i) {
    maps.affine.apply(x[i], y[i]);
    x[i] += sum_x[i];
    y[i] += sum_y[i];
  }
}

}  // namespace augfuse
