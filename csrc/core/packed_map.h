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

  template <class To>
  AF_INLINE Knot<To> as() const {
    return {To(x), To(y), To(weight_x), To(weight_y)};
  }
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
  template <class AnyMap>
  AF_INLINE void confine_to(const AnyMap& map, bool nearest, F& x, F& y) {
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

// As the random spline has by default. On a GPU, so few cost less to sum than to interpolate.
inline constexpr int kFewKnots = 5;

// Maps N positions through a map by summing all of its knots. `maps` is the map itself, or its
// copy in float32.
template <class Maps, class Real, int N>
AF_INLINE void map_directly(const Maps& maps, const Knot<Real>* knots, int count, Real (&x)[N],
                            Real (&y)[N]) {
  Real u[N], v[N];
  const Affine<Real> to_knots = maps.to_knots;
  AF_UNROLL
  for (int i = 0; i < N; ++i) {
    u[i] = to_knots.xx * x[i] + to_knots.x0;
    v[i] = to_knots.yy * y[i] + to_knots.y0;
  }
  // The knots' terms are added to the affine part, which `float_error` allows for.
  const Affine<Real> affine = maps.affine;
  AF_UNROLL
  for (int i = 0; i < N; ++i) {
    x[i] = affine.xx * u[i] + (affine.xy * v[i] + affine.x0);
    y[i] = affine.yx * u[i] + (affine.yy * v[i] + affine.y0);
  }
  const auto add = [&](const Knot<Real> knot) {
    AF_UNROLL
    for (int i = 0; i < N; ++i) {
      const Real term = radial(u[i] - knot.x, v[i] - knot.y);
      x[i] += knot.weight_x * term;
      y[i] += knot.weight_y * term;
    }
  };
  if (N > 1 && count == kFewKnots) {
    AF_UNROLL
    for (int k = 0; k < kFewKnots; ++k) add(knots[k]);
    return;
  }
  AF_KEEP_LOOP
  for (int k = 0; k < count; ++k) add(knots[k]);
}

}  // namespace augfuse
