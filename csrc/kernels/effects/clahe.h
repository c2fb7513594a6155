// Contrast-limited adaptive histogram equalisation (Zuiderveld, 1994), with OpenCV's tiles. A
// colour image has its lightness equalised, in CIE L*a*b*.
#pragma once

#include "kernels/effects/effects.h"

namespace augfuse {

// c0 + c1 x + c2 x^2 + ...
template <class F, class... Rest>
AF_INLINE F polynomial(F x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat<F>(c0);
  } else {
    return c0 + x * polynomial(x, rest...);
  }
}

// An sRGB colour as the cube roots of X, Y and Z, each as a share of white's.
template <class F>
class Lab {
 public:
  Lab() = default;
  AF_INLINE Lab(F red, F green, F blue) {
    red = linear(red), green = linear(green), blue = linear(blue);
    x_ = root(0.433953f * red + 0.376219f * green + 0.189828f * blue);
    y_ = root(0.212671f * red + 0.715160f * green + 0.072169f * blue);
    z_ = root(0.017758f * red + 0.109477f * green + 0.872765f * blue);
  }

  AF_INLINE F lightness() const { return 1.16f * y_ - 0.16f; }  // from 0 to 1

  // The colour with the same a* and b*.
  AF_INLINE void at_lightness(F wanted, F& red, F& green, F& blue) const {
    const F lift = (wanted + 0.16f) * (1 / 1.16f) - y_;
    const F x = cube(x_ + lift), y = cube(y_ + lift), z = cube(z_ + lift);
    red = encoded(3.079933f * x - 1.537150f * y - 0.542782f * z);
    green = encoded(-0.921235f * x + 1.875991f * y + 0.045244f * z);
    blue = encoded(0.052891f * x - 0.204043f * y + 1.151152f * z);
  }

 private:
  static constexpr float kFoot = 16.0f / 116, kSlope = 7.787f;

  // The three powers are least-squares fits, each within 1/80 of a byte's level.
  AF_INLINE static F linear(F v) {
    const F power = polynomial(v, 0.00087575921f, 0.034343812f, 0.49996522f, 0.76316155f,
                               -0.52232271f, 0.30490507f, -0.080951207f);
    return v > 0.04045f ? power : v * (1 / 12.92f);
  }
  AF_INLINE static F encoded(F given) {
    const F v = clamp_or_low(given, 0, 1);
    const F power = polynomial(fourth_root(v), -0.064840123f, 0.19801758f, 1.1173967f, -0.32941462f,
                               0.078868102f);
    return v > 0.0031308f ? least_of(power, splat<F>(1.0f)) : 12.92f * v;
  }
  AF_INLINE static F root(F t) {
    const F power = polynomial(fourth_root(t), -0.019315818f, 0.54911657f, 0.6997373f, -0.30400069f,
                               0.074479884f);
    return t > 0.008856f ? power : kSlope * t + kFoot;
  }
  AF_INLINE static F fourth_root(F x) { return square_root(square_root(x)); }
  AF_INLINE static F cube(F f) { return f > 0.206893f ? f * f * f : (f - kFoot) * (1 / kSlope); }

  F x_, y_, z_;
};

template <class F>
AF_INLINE IntLanes<F> level_of(F share) {
  return convert<IntLanes<F>>(clamp_or_low(255.0f * share + 0.5f, 0, 255));
}

struct TileGrid {
  Size tiles, tile;

  // Unless the tiles divide both sides, both are padded at their ends with their mirror image.
  AF_INLINE explicit TileGrid(const PackedPass& pass) : tiles(pass.measurement.tiles) {
    const auto [height, width] = pass.in.size;
    const int is_padded = height % tiles.height || width % tiles.width;
    tile = {height / tiles.height + is_padded, width / tiles.width + is_padded};
  }

  AF_INLINE Rect rect_of(int index) const {
    const int left = index % tiles.width * tile.width, top = index / tiles.width * tile.height;
    return {left, top, left + tile.width, top + tile.height};
  }

  // Calls put(level, new level) for each, given count(level). What passes the limit is shared out.
  template <class Count, class Put>
  AF_INLINE void equalize(float clip_limit, Count count, Put put) const {
    const int area = tile.height * tile.width;
    const int limit = int(clamp_or_low(clip_limit * float(area) * (1.0f / kByteLevels), 1, 1e9f));
    int excess = 0;
    AF_KEEP_LOOP
    for (int level = 0; level < kByteLevels; ++level) excess += greater(count(level) - limit, 0);
    const int spare = excess % kByteLevels, pitch = kByteLevels / greater(spare, 1);
    AF_KEEP_LOOP
    for (int level = 0, sum = 0; level < kByteLevels; ++level) {
      sum += lesser(count(level), limit) + excess / kByteLevels;
      sum += level % pitch == 0 && level / pitch < spare;
      put(level, round_to_even(float(sum) * quotient(255.0f, float(area))));
    }
  }

  // A pixel's new share of white, from the tables of the four tiles around it.
  template <class F>
  AF_INLINE F equalized(const float* tables, F share, F x, float y) const {
    const auto between = [](auto at, int side, int count) {
      return adjacent_taps(
          clamp_or_low(at * quotient(1.0f, float(side)) - 0.5f, 0, float(count - 1)), count);
    };
    const Taps<F> across = between(x, tile.width, tiles.width);
    const Taps<float> down = between(y, tile.height, tiles.height);
    const auto at = [&, level = level_of(share)](int row, IntLanes<F> column) {
      return gather<F>(tables + row * tiles.width * kByteLevels, column * kByteLevels + level);
    };
    const F level = bilinear<uint8_t>(at(down.first, across.first), at(down.first, across.second),
                                      at(down.second, across.first), at(down.second, across.second),
                                      across.weight, splat<F>(down.weight));
    return round_to_even(level) * (1.0f / 255);
  }
};

// `values` are a pixel's one or three channels.
template <int C, class F>
AF_INLINE F lightness_of(const F (&values)[C], Levels levels) {
  if constexpr (C == 1) {
    return share_of(values[0], levels);
  } else {
    return Lab<F>(share_of(values[0], levels), share_of(values[1], levels),
                  share_of(values[2], levels))
        .lightness();
  }
}

template <int C, class F>
AF_INLINE void equalize_pixel(const PackedPass& pass, const TileGrid& grid, F x, float y,
                              F (&values)[C]) {
  const Levels levels = pass.measurement.levels;
  AF_UNROLL
  for (F& value : values) value = share_of(value, levels);
  if constexpr (C == 1) {
    values[0] = grid.equalized(pass.measured, values[0], x, y);
  } else {
    const Lab<F> colour(values[0], values[1], values[2]);
    colour.at_lightness(grid.equalized(pass.measured, colour.lightness(), x, y), values[0],
                        values[1], values[2]);
  }
  AF_UNROLL
  for (F& value : values) value = from_share(value, levels);
}

// These fill the table of one tile, which is a measured pass's part.
AF_DECLARE_SIMD(void equalize_tile(const PackedPass& pass, int tile))
cuda::Kernel tile_cuda_kernel(const PackedPass& pass);

}  // namespace augfuse
