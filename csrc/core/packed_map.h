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

// With u = to_knots(output position), the position in the input is
enum class Curve : uint8_t {
  kNone,        // affine(u) + the terms of any knots at u. Without knots, u is the output position.
  kProjective,  // affine(output position) / u.x
  kLattice,     // affine(u) + the cubic B-spline at u of a lattice of knots' weights
  kRadial,      // affine(u * (1 + a r^2 + b r^4)), with r = |u| and the one knot's weights a and b
  // Along each axis, a knot for each cell of u, which says where that starts and how fast it runs
  // until it meets the next.
  kGrid,
  // u, unless that lies in a rectangle from a knot to its weights. It is then beyond the input.
  kHoles,
};

struct PackedMap {
  Affine<double> affine = {};
  Affine<double> to_knots = {};        // scales and shifts only, unless the map is projective
  int first_knot = 0, knot_count = 0;  // of a spline
  Size lattice = {};                   // the rows and columns of any other curve's knots
  Size from = {};                      // of the input
  float fill = 0;
  Border border = Border::kConstant;
  Curve curve = Curve::kNone;
  bool is_whole_shift = false;   // by whole pixels, perhaps mirrored
  bool is_quarter_turn = false;  // all its positions lie inside the input, so it needs no border
  float float_error = 0;         // bounds, in pixels, what summing all the knots in float32 adds

  // Whether rows stay rows, and columns columns.
  AF_INLINE bool is_upright() const {
    if (curve == Curve::kGrid) return true;
    return curve == Curve::kNone && !knot_count && affine.xy == 0 && affine.yx == 0;
  }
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
  // `colour` is the channel's factor on the fill.
  AF_INLINE F blend(F sample, float colour = 1) const {
    return cover == 1.0f ? sample : weigh(cover, sample) + colour * backdrop;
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

template <class Real, class V>
AF_INLINE void project(const Affine<Real>& numerators, const Affine<Real>& denominator, V& x,
                       V& y) {
  // Past the horizon a negative divisor would show a mirrored ghost of the image.
  const V divisor =
      greater((denominator.xx * x + denominator.xy * y) + denominator.x0, splat<V>(Real(1e-9)));
  numerators.apply(x, y);
  x = quotient(x, divisor), y = quotient(y, divisor);
}

// The four nodes along one axis that bear on a lattice position, from `first` on.
template <class V>
struct NodeWeights {
  IntLanes<V> first;
  V weights[4];

  AF_INLINE NodeWeights(V position, int nodes) {
    using Real = std::conditional_t<std::is_same_v<V, double>, double, float>;
    const V inside = lesser(greater(position, V{}), splat<V>(Real(nodes - 3)));
    first = lesser(convert<IntLanes<V>>(inside), splat<IntLanes<V>>(nodes - 4));
    const V t = inside - convert<V>(first), rest = Real{1} - t;
    const Real sixth = Real(1.0 / 6);
    weights[0] = sixth * rest * rest * rest;
    weights[1] = Real(2.0 / 3) - t * t * (Real{1} - t * Real(0.5));
    weights[2] = Real(2.0 / 3) - rest * rest * (Real{1} - rest * Real(0.5));
    weights[3] = sixth * t * t * t;
  }
};

// Adds the displacement of the four by four nodes from `row` on.
template <class Real, class AnyKnot, class V>
AF_INLINE void add_nodes(const AnyKnot* row, int pitch, const NodeWeights<V>& across,
                         const NodeWeights<V>& down, V& x, V& y) {
  AF_UNROLL
  for (int j = 0; j < 4; ++j, row += pitch) {
    V dx = {}, dy = {};
    AF_UNROLL
    for (int i = 0; i < 4; ++i) {
      dx += across.weights[i] * Real(row[i].weight_x),
          dy += across.weights[i] * Real(row[i].weight_y);
    }
    x += down.weights[j] * dx, y += down.weights[j] * dy;
  }
}

// For kRadial, kGrid and kHoles. V is Real, or a vector of them.
template <class Real, class AnyMap, class AnyKnot, class V>
AF_INLINE void map_by_formula(const AnyMap& map, const AnyKnot* knots, V& x, V& y) {
  map.to_knots.template as<Real>().apply(x, y);
  const V u = x, v = y;
  if (map.curve == Curve::kRadial) {
    const V square = u * u + v * v;
    const V gain = Real{1} + square * (Real(knots->weight_x) + square * Real(knots->weight_y));
    x *= gain, y *= gain;
    return map.affine.template as<Real>().apply(x, y);
  }
  AF_KEEP_LOOP
  for (int i = 0; i < map.lattice.width; ++i) {
    const Knot<Real> knot = knots[i].template as<Real>();
    if (map.curve == Curve::kHoles) {
      const auto is_in = (u >= knot.x) & (u < knot.weight_x) & (v >= knot.y) & (v < knot.weight_y);
      x = is_in ? splat<V>(Real{-9}) : x;
      continue;
    }
    const V at_x = knot.x + knot.weight_x * (u - Real(i)),
            at_y = knot.y + knot.weight_y * (v - Real(i));
    x = i == 0 ? at_x : u >= Real(i) ? at_x : lesser(x, splat<V>(knot.x));
    y = i == 0 ? at_y : v >= Real(i) ? at_y : lesser(y, splat<V>(knot.y));
  }
}

// Where a column or a row of an upright map's output lies in its input.
AF_INLINE float map_along(const PackedMap& map, const Knot<double>* knots, bool is_across,
                          float at) {
  float x = at, y = at;
  if (map.curve == Curve::kGrid) {
    map_by_formula<float>(map, knots + map.first_knot, x, y);
  } else {
    map.affine.as<float>().apply(x, y);
  }
  return is_across ? x : y;
}

// Maps one position through a map that has a curve, or through its copy in float32.
template <class AnyMap, class Real>
AF_INLINE void map_by_curve(const AnyMap& map, const Knot<Real>* nodes, Real& x, Real& y) {
  if (map.curve == Curve::kProjective) return project(map.affine, map.to_knots, x, y);
  if (map.curve != Curve::kLattice) return map_by_formula<Real>(map, nodes, x, y);
  map.to_knots.apply(x, y);
  const NodeWeights<Real> across(x, map.lattice.width), down(y, map.lattice.height);
  map.affine.apply(x, y);
  const int pitch = map.lattice.width;
  add_nodes<Real>(nodes + down.first * pitch + across.first, pitch, across, down, x, y);
}

}  // namespace augfuse
