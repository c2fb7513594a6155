// Pixel operations that depend on where a value lies: fills and noise.
#pragma once

#include "core/image.h"
#include "core/logarithm.h"
#include "core/reads.h"

namespace augfuse {

struct FillRect {
  static constexpr Reads kReads = kPosition;
  Rect rect;
  float fill;

  FillRect through(const Window& window) const { return {window.sees(rect), fill}; }

  template <class F>
  AF_INLINE F operator()(F value, IntLanes<F> x) const {
    return rect.has_column(x) ? splat<F>(fill) : value;
  }
};

// A `FillRect` for each channel, whose fills are in the pass's table from `first` on.
struct FillRectByChannel {
  static constexpr Reads kReads = Reads(kPosition | kChannel);
  Rect rect;
  int first;

  FillRectByChannel through(const Window& window) const { return {window.sees(rect), first}; }

  template <class Place>
  AF_INLINE FillRect at(const Place& place) const {
    return {rect, place.table()[first + place.channel]};
  }
};

// A keyed hash of a counter, which takes far fewer instructions than a round of Philox for each.
template <class W>
AF_INLINE W scramble(W counter, uint32_t first_key, uint32_t second_key) {
  W bits = (counter + first_key) * 0x9e3779b1u;
  bits = (bits ^ bits >> 16 ^ second_key) * 0x85ebca6bu;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
  return bits ^ bits >> 16;
}

// Within (-1, 1), from the top 23 bits.
template <class F>
AF_INLINE F even_from(IntLanes<F> bits) {
  return convert<F>(bits >> 8 | 1) * 0x1p-23f;
}

// The standard normal's quantile at the share that those give, within 0.1%.
template <class F>
AF_INLINE F normal_from(IntLanes<F> bits) {
  const F x = even_from<F>(bits);
  const F tail = log2_ratio((1.0f - x) * (1.0f + x), make_divisor(1)) * (-1.0f / 22);
  constexpr float kFit[] = {-1.651137f, 10.81531f, -26.69839f, 32.88825f,
                            -20.99035f, 4.706271f, 4.971476f,  1.253488f};
  F sum = splat<F>(kFit[0]);
  AF_UNROLL
  for (int i = 1; i < 8; ++i) sum = sum * tail + kFit[i];
  return x * sum;
}

// Within the rectangle, mean + sigma * a number, which is normal or else even from -1 to 1. It is a
// function of the key and of where the value lay when the step was drawn.
struct Noise {
  static constexpr Reads kReads = Reads(kPosition | kChannel);
  Rect rect;
  uint32_t keys[2];
  float mean, sigma;
  enum Use : uint8_t { kAdd, kReplace, kMultiply } use;
  bool is_even = false, is_shared = false;  // the second by the channels
  Axis x = {}, y = {};

  Noise through(const Window& window) const {
    Noise seen = *this;
    seen.rect = window.sees(rect), seen.x = x.then(window.x), seen.y = y.then(window.y);
    return seen;
  }

  // The noise of one row of one channel. A patch is the same in every frame.
  template <class Place>
  AF_INLINE Noise at(const Place& place) const {
    const uint32_t plane = uint32_t(use == kReplace ? 0 : place.frame()) * kMaxChannels +
                           (is_shared ? 0 : place.channel);
    const uint32_t row = y[place.row()];
    Noise bound = *this;
    bound.keys[0] = scramble(row, keys[0], keys[1] + plane);
    bound.keys[1] = scramble(plane, keys[1], keys[0] + row);
    return bound;
  }

  template <class F>
  AF_INLINE F operator()(F value, IntLanes<F> column) const {
    const auto bits = scramble(bit_cast<WordLanes<F>>(x.first + x.step * column), keys[0], keys[1]);
    const auto number = bit_cast<IntLanes<F>>(bits);
    const F noise = sigma * (is_even ? even_from<F>(number) : normal_from<F>(number)) + mean;
    const F changed = use == kAdd ? value + noise : use == kReplace ? noise : value * noise;
    return rect.has_column(column) ? changed : value;
  }
};

}  // namespace augfuse
