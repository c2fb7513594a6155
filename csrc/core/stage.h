// One geometric step, as the map from a position in its output to a position in its input.
#pragma once

#include "core/image.h"
#include "core/logarithm.h"
#include "core/sampling.h"

namespace augfuse {

struct Point {
  double x, y;
  bool operator==(const Point&) const = default;
};

// (x, y) -> (xx x + xy y + x0, yx x + yy y + y0)
template <class Real>
struct Affine {
  Real xx = 1, xy = 0, x0 = 0, yx = 0, yy = 1, y0 = 0;

  template <class V>
  AF_INLINE void apply(V& x, V& y) const {
    const V mapped_x = (xx * x + xy * y) + x0;
    y = (yx * x + yy * y) + y0;
    x = mapped_x;
  }
  AF_INLINE Point operator()(Point p) const {
    apply(p.x, p.y);
    return p;
  }
  // The map that applies `first` and then this one.
  Affine after(const Affine& first) const {
    return {xx * first.xx + xy * first.yx,      xx * first.xy + xy * first.yy,
            xx * first.x0 + xy * first.y0 + x0, yx * first.xx + yy * first.yx,
            yx * first.xy + yy * first.yy,      yx * first.x0 + yy * first.y0 + y0};
  }
  Affine inverse() const {
    const Real determinant = xx * yy - xy * yx;
    Affine result{yy / determinant, -xy / determinant, 0, -yx / determinant, xx / determinant, 0};
    result.x0 = -(result.xx * x0 + result.xy * y0);
    result.y0 = -(result.yx * x0 + result.yy * y0);
    return result;
  }
  template <class To>
  AF_INLINE Affine<To> as() const {
    return {To(xx), To(xy), To(x0), To(yx), To(yy), To(y0)};
  }
};

// A control point of a spline. It adds weight * s * log2(s) to a position at squared distance s.
template <class Real>
struct alignas(16) Knot {
  Real x, y, weight_x, weight_y;
};

// Added to a squared distance so that its logarithm is finite on the knot itself.
inline constexpr float kTinySquare = 1e-30f;

// position = affine(u) + the knots' terms at u, where u = to_knots(output position).
// Without knots, `to_knots` is the identity.
struct Stage {
  Affine<double> affine = {};
  Affine<double> to_knots = {};  // scales and shifts only
  int first_knot = 0, knots = 0;
  Size frame = {};  // of the step's input
  float fill = 0;
  Border border = Border::kConstant;
  float float_error = 0;  // bounds, in pixels, what summing all the knots in float32 adds
};

// The fill that a chain of stages has let in so far.
template <class F>
struct Coverage {
  F cover, backdrop;

  AF_INLINE static Coverage full() { return {splat<F>(1.0f), F{}}; }

  // Applies the border of `stage` to a position that it has just mapped.
  AF_INLINE void confine_to(const Stage& stage, bool nearest, F& x, F& y) {
    const F before = cover;
    x = confine(x, stage.frame.width, stage.border, nearest, cover);
    y = confine(y, stage.frame.height, stage.border, nearest, cover);
    backdrop += (before - cover) * stage.fill;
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

// Maps N positions through a stage by summing all of its knots. `maps` is the stage itself, or its
// two maps in float32.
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
