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

// Turns the hue of HSV, and so keeps each pixel's largest and smallest value.
struct ShiftHue {
  static constexpr Reads kReads = kColour;
  float sixths;  // of a turn

  template <class F>
  AF_INLINE void operator()(F& red, F& green, F& blue) const {
    const F most = most_of(red, most_of(green, blue)), least = least_of(red, least_of(green, blue));
    const F chroma = most - least;
    const F from_red = green - blue, from_green = blue - red, from_blue = red - green;
    F away = most == green ? from_green : from_blue;
    F primary = most == green ? splat<F>(sixths - 1) : splat<F>(sixths + 1);
    away = most == red ? from_red : away;
    primary = most == red ? splat<F>(sixths - 3) : primary;
    // From cyan, which puts red at -3 and 3, green at -1 and blue at 1.
    F hue = quotient(away, most_of(chroma, splat<F>(kLeastChroma))) + primary;
    hue -= 6.0f * round_to_even(hue * (1.0f / 6));
    const F floor = least + 0.0f * hue;  // which keeps a NaN
    red = floor + chroma * clamp_or_low(magnitude(hue) - 1.0f, 0, 1);
    green = floor + chroma * clamp_or_low(2.0f - magnitude(hue + 1.0f), 0, 1);
    blue = floor + chroma * clamp_or_low(2.0f - magnitude(hue - 1.0f), 0, 1);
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

// Multiplies the saturation and the value of HSV, each up to its limit.
struct ScaleHsv {
  static constexpr Reads kReads = kColour;
  float saturation, value, black, range;

  Line on_grey() const { return {value, black - value * black, black, black + range}; }

  template <class F>
  AF_INLINE void operator()(F& red, F& green, F& blue) const {
    const F most = most_of(red, most_of(green, blue)), least = least_of(red, least_of(green, blue));
    const F tiny = splat<F>(kLeastChroma), height = most_of(most - black, F{});
    const F gain = least_of(quotient(splat<F>(range), most_of(height, tiny)), splat<F>(value));
    const F spread =
        gain * least_of(quotient(height, most_of(most - least, tiny)), splat<F>(saturation));
    const F top = black + gain * height;
    red = top - spread * (most - red);
    green = top - spread * (most - green);
    blue = top - spread * (most - blue);
  }
};

}  // namespace augfuse
