// Borders and bilinear taps, one axis at a time.
//
// Every border first moves a position into the frame. A constant border also lowers `cover`, the
// share of the result that comes from the image rather than the fill. For one warp this equals
// padding the image; in a chain it lets each step apply its own border before the one sampling.
#pragma once

#include "core/lanes.h"

namespace augfuse {

// From the coarsest to the finest.
enum class Interpolation : uint8_t { kNearest, kBilinear, kBicubic };
enum class Border : uint8_t {
  kConstant,
  kReplicate,
  kWrap,
  kReflect,  // in the image's edge, so the outer pixel comes twice
  kMirror,   // in the outer pixel's centre
};

// Returns a position in [0, extent - 1], even for NaN; with kWrap, one in [-0.5, extent - 0.5].
template <class F>
AF_INLINE F confine(F x, int extent, Border border, bool nearest, F& cover) {
  const float length = static_cast<float>(extent);
  if (border == Border::kWrap) {
    x = x < -0.5f ? x + length : x;
    return clamp_or_low(x >= length - 0.5f ? x - length : x, -0.5f, length - 0.5f);
  }
  if (border >= Border::kReflect) {
    const float margin = border == Border::kReflect ? 0.5f : 0, span = length - 1 + 2 * margin;
    const F from_edge = x + margin;
    const F folded = from_edge - 2 * span * round_to_even(from_edge * quotient(0.5f, span));
    // Positions inside keep their exact value, as they do where a kernel skips the border.
    x = x == clamp_or_low(x, 0, length - 1) ? x : magnitude(folded) - margin;
  }
  const F inside = clamp_or_low(x, 0, length - 1);
  if (border == Border::kConstant) {
    if (nearest) {
      cover = x >= -0.5f ? (x < length - 0.5f ? cover : F{}) : F{};
    } else {
      cover *= greater(1.0f - magnitude(x - inside), F{});
    }
  }
  return inside;
}

// The pixel nearest to a confined position. Halves round up.
template <class F>
AF_INLINE IntLanes<F> nearest_pixel(F x, int extent) {
  return lesser(convert<IntLanes<F>>(x + 0.5f), splat<IntLanes<F>>(extent - 1));
}

template <class F>
struct Taps {
  IntLanes<F> first, second;
  F weight;  // of `second`
};

// For a position in [0, extent - 1]. `second` is `first + 1` unless the extent is 1.
template <class F>
AF_INLINE Taps<F> adjacent_taps(F x, int extent) {
  using I = IntLanes<F>;
  const int step = extent > 1;
  const I first = lesser(convert<I>(x), splat<I>(extent - 1 - step));
  return {first, first + step, x - convert<F>(first)};
}

// For any confined position: past either end, the last pixel blends with the first.
template <class F>
AF_INLINE Taps<F> cyclic_taps(F x, int extent) {
  using I = IntLanes<F>;
  const float last = static_cast<float>(extent - 1);
  const F inside = clamp_or_low(x, 0, last);
  const Taps<F> taps = adjacent_taps(inside, extent);
  const auto on_seam = x != inside;
  return {on_seam ? splat<I>(extent - 1) : taps.first, on_seam ? I{} : taps.second,
          on_seam ? (x < 0.0f ? x + 1.0f : x - last) : taps.weight};
}

// weight * value, except that a weight of zero also silences NaN and infinity.
template <class F>
AF_INLINE F weigh(F weight, F value) {
  return weight != 0.0f ? weight * value : F{};
}

// Interpolates between two values from an image of type T. It `guards` as `weigh` does.
template <class T, bool guards = true, class F>
AF_INLINE F mix(F a, F b, F weight) {
  if constexpr (std::is_integral_v<T>) {
    return a + weight * (b - a);
  } else if constexpr (!guards) {
    return (1.0f - weight) * a + weight * b;
  } else {
    return weigh(1.0f - weight, a) + weigh(weight, b);
  }
}

template <class T, bool guards = true, class F>
AF_INLINE F bilinear(F top_left, F top_right, F bottom_left, F bottom_right, F weight_x,
                     F weight_y) {
  return mix<T, guards>(mix<T, guards>(top_left, top_right, weight_x),
                        mix<T, guards>(bottom_left, bottom_right, weight_x), weight_y);
}

// The four pixels around a confined position, from `first` on, and their weights by Keys' cubic.
// Those beyond the image repeat its edge. `slope` is the cubic's at a distance of one pixel.
template <class F>
struct CubicTaps {
  IntLanes<F> first;
  F weights[4];

  AF_INLINE CubicTaps(F x, int extent, float slope) {
    const F inside = clamp_or_low(x, 0, float(extent - 1));
    first = convert<IntLanes<F>>(inside) - 1;
    const F t = inside - convert<F>(first + 1), rest = 1.0f - t, bulge = slope * t * rest;
    weights[0] = bulge * rest, weights[3] = bulge * t;
    weights[1] = ((slope + 2) * t - (slope + 3)) * t * t + 1.0f;
    weights[2] = 1.0f - weights[1] - bulge;
  }

  // tap(i) is a value from an image of type T.
  template <class T, class Tap>
  AF_INLINE F sum(Tap tap) const {
    const auto term = [&](int i) {
      return std::is_integral_v<T> ? weights[i] * tap(i) : weigh(weights[i], tap(i));
    };
    return (term(0) + term(1)) + (term(2) + term(3));
  }
};

// The pixel that a position beyond an edge reflects. The edge's own pixel is not repeated.
AF_INLINE int mirrored(int position, int extent) {
  if (static_cast<unsigned>(position) < static_cast<unsigned>(extent)) return position;
  const int period = greater(2 * extent - 2, 1);
  int folded = position < 0 ? -position : position;
  if (folded >= period) folded %= period;
  return lesser(folded, period - folded);
}

AF_INLINE int clamped(int position, int extent) { return lesser(greater(position, 0), extent - 1); }

}  // namespace augfuse
