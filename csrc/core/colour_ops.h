// Pixel operations on red, green and blue together.
#pragma once

#include "core/tone_ops.h"

namespace augfuse {

// With the weights of ITU-R BT.601, as torchvision rounds them.
template <class F>
AF_INLINE F grey_of(F red, F green, F blue) {
  return 0.2989f * red + 0.587f * green + 0.114f * blue;
}

inline constexpr float kGreyShortfall = 1e-4f;  // of those weights' sum from 1

// clamp(grey + factor * (x - grey) + offset, low, high)
struct Saturate {
  static constexpr Reads kReads = kColour;
  float factor, offset, low, high;

  template <class F>
  AF_INLINE void operator()(F& red, F& green, F& blue) const {
    const F rest = (1 - factor) * grey_of(red, green, blue) + offset;
    red = clamp_or_nan(factor * red + rest, low, high);
    green = clamp_or_nan(factor * green + rest, low, high);
    blue = clamp_or_nan(factor * blue + rest, low, high);
  }
};

// The least divisor, where a pixel is grey or black.
inline constexpr float kLeastChroma = 1e-30f;

// A colour as HSV sees it, with its hue turned by so many sixths.
template <class F>
struct Turned {
  F most, least, hue;

  Turned() = default;
  AF_INLINE Turned(F red, F green, F blue, float sixths)
      : most(most_of(red, most_of(green, blue))), least(least_of(red, least_of(green, blue))) {
    const F from_red = green - blue, from_green = blue - red, from_blue = red - green;
    F away = most == green ? from_green : from_blue;
    F primary = most == green ? splat<F>(sixths - 1) : splat<F>(sixths + 1);
    away = most == red ? from_red : away;
    primary = most == red ? splat<F>(sixths - 3) : primary;
    // From cyan, which puts red at -3 and 3, green at -1 and blue at 1.
    hue = quotient(away, most_of(most - least, splat<F>(kLeastChroma))) + primary;
  }

  // The colour of that hue whose smallest value is `floor`, and whose largest is `chroma` more.
  AF_INLINE void paint(F floor, F chroma, F& red, F& green, F& blue) const {
    const F at = hue - 6.0f * round_to_even(hue * (1.0f / 6));
    floor += 0.0f * at;  // which keeps a NaN
    red = floor + chroma * clamp_or_low(magnitude(at) - 1.0f, 0, 1);
    green = floor + chroma * clamp_or_low(2.0f - magnitude(at + 1.0f), 0, 1);
    blue = floor + chroma * clamp_or_low(2.0f - magnitude(at - 1.0f), 0, 1);
  }
};

// An operation whose chain of arithmetic is long comes in two halves, `begin` and `end`. A CPU runs
// each in a loop of its own, since it cannot overlap many whole chains.

// Turns the hue of HSV, and so keeps each pixel's largest and smallest value.
struct ShiftHue {
  static constexpr Reads kReads = kColour;
  float sixths;  // of a turn

  template <class F>
  AF_INLINE Turned<F> begin(F red, F green, F blue) const {
    return {red, green, blue, sixths};
  }
  template <class F>
  AF_INLINE void end(const Turned<F>& colour, F& red, F& green, F& blue) const {
    colour.paint(colour.least, colour.most - colour.least, red, green, blue);
  }
  template <class F>
  AF_INLINE void operator()(F& red, F& green, F& blue) const {
    end(begin(red, green, blue), red, green, blue);
  }
};

// Each channel takes the value of the one that it names.
struct Permute {
  static constexpr Reads kReads = kColour;
  int sources[3];

  template <class F>
  AF_INLINE void operator()(F& red, F& green, F& blue) const {
    const F first = red, second = green, third = blue;
    red = sources[0] == 0 ? first : sources[0] == 1 ? second : third;
    green = sources[1] == 0 ? first : sources[1] == 1 ? second : third;
    blue = sources[2] == 0 ? first : sources[2] == 1 ? second : third;
  }
};

// Turns the hue of HSV, and multiplies and then shifts its saturation and value, each within its
// limits. Grey stays grey.
struct ChangeHsv {
  static constexpr Reads kReads = kColour;
  float sixths, saturation, value, black, range;
  float saturation_shift = 0, value_shift = 0;

  Line on_grey() const {
    return {value, black - value * black + value_shift, black, black + range};
  }

  template <class F>
  AF_INLINE Turned<F> begin(F red, F green, F blue) const {
    return {red, green, blue, sixths};
  }
  template <class F>
  AF_INLINE void end(const Turned<F>& colour, F& red, F& green, F& blue) const {
    const F height = most_of(colour.most - black, F{});
    const F share = quotient(saturation * (colour.most - colour.least),
                             most_of(height, splat<F>(kLeastChroma)));
    const F top = clamp_or_low(value * height + value_shift, 0, range);
    const F chroma = top * clamp_or_low(share > 0.0f ? share + saturation_shift : F{}, 0, 1);
    colour.paint(black + (top - chroma), chroma, red, green, blue);
  }
  template <class F>
  AF_INLINE void operator()(F& red, F& green, F& blue) const {
    end(begin(red, green, blue), red, green, blue);
  }
};

}  // namespace augfuse
