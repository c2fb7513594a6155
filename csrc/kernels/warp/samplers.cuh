// Each sampler reads an image at the four confined positions of a quad.
#pragma once

#include <algorithm>
#include <span>

#include "cuda/quad_load.cuh"
#include "cuda/quad_store.cuh"
#include "kernels/warp/positions.cuh"

namespace augfuse::cuda {

inline constexpr int kAnyChannels = 0;  // which are then sampled one by one

template <int kChannels, class Offset>
struct Sampler {
  static constexpr int C = kChannels == kAnyChannels ? 1 : kChannels;
  static constexpr bool kNeedsMap = true;
  using Values = float[C][kQuad];

  AF_INLINE static bool is_nearest(const PackedPass& pass) {
    return interpolation_of(pass.sampling) == Interpolation::kNearest;
  }

  AF_INLINE static void run(const Block& block, Quad quad, const Positions& at, bool nearest) {
    AF_KEEP_LOOP
    for (int channel = 0; channel < (kChannels ? C : block.pass.in.channels); channel += C) {
      Values values;
      sample(read_record(pinned(&block.pass.in)), channel, at, nearest, values);
      if (at.meets_border) {
        each_value(values, [&](int c, int i) {
          return at.coverage[i].blend(values[c][i],
                                      fill_colour_of(block.pass, block.launch.tables, channel + c));
        });
      }
      finish(block.afresh(), quad, channel, values);
    }
  }

  AF_INLINE static void sample(const Image& in, int channel, const QuadPoints& at, bool nearest,
                               Values& values) {
    with_pixel_type(in.type, [&](auto pixel) {
      const Elements<decltype(pixel), Offset> elements(in, channel);
      nearest ? pick(elements, in.size, at, values) : interpolate(elements, in.size, at, values);
    });
  }

 private:
  template <class T>
  AF_INLINE static void pick(const Elements<T, Offset>& in, Size size, const QuadPoints& at,
                             Values& values) {
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      const int x = nearest_pixel(pinned(at.x[i]), size.width),
                y = nearest_pixel(pinned(at.y[i]), size.height);
      AF_UNROLL
      for (int c = 0; c < C; ++c) values[c][i] = read_pixel(in.at(y, x, c));
    }
  }

  template <class T>
  AF_INLINE static void interpolate(const Elements<T, Offset>& in, Size size, const QuadPoints& at,
                                    Values& values) {
    each_value(values, [](int, int) { return 0.0f; });
    // Unrolled, the loads of all four pixels would take more registers than there are.
    AF_KEEP_LOOP
    for (int i = 0; i < kQuad; ++i) {
      const Taps<float> x = cyclic_taps(select(at.x, i), size.width);
      const Taps<float> y = cyclic_taps(select(at.y, i), size.height);
      AF_UNROLL
      for (int c = 0; c < C; ++c) {
        const auto tap = [&](int row, int column) { return read_pixel(in.at(row, column, c)); };
        push(values[c],
             bilinear<T>(tap(y.first, x.first), tap(y.first, x.second), tap(y.second, x.first),
                         tap(y.second, x.second), x.weight, y.weight));
      }
    }
  }
};

// Bilinear from packed uint8 RGB, where the two taps of a row are six neighbouring bytes.
struct RgbBytesSampler {
  static constexpr int C = 3;
  static constexpr bool kNeedsMap = true;
  using Values = float[C][kQuad];

  static bool takes(const PackedPass& pass, const Tables& tables, const Image& in) {
    const std::span maps(tables.maps + pass.maps.first, pass.maps.count);
    return pass.sampling == Sampling::kBilinear && in.type == DType::kUInt8 &&
           (in.is_rgb() || in.is_rgb(-1)) && in.size.width > 1 && in.size.height > 1 &&
           pass.fill_colour < 0 && std::ranges::count(maps, Border::kWrap, &PackedMap::border) == 0;
  }

  AF_INLINE static bool is_nearest(const PackedPass&) { return false; }

  AF_INLINE static void run(const Block& block, Quad quad, const Positions& at, bool) {
    Values values;
    sample(read_record(&block.pass.in), 0, at, false, values);
    if (at.meets_border) {
      each_value(values, [&](int c, int i) {
        return at.coverage[i].cover * values[c][i] + at.coverage[i].backdrop;
      });
    }
    finish(block, quad, 0, values);
  }

  AF_INLINE static void sample(const Image& in, int, const QuadPoints& at, bool, Values& values) {
    const Words words(in.data);
    const int stride_x = static_cast<int>(in.stride_x), stride_y = static_cast<int>(in.stride_y);
    // In a mirrored view, the second tap comes first.
    const int origin = words.lead + lesser(stride_x, 0);
    const float shift = stride_x < 0 ? 1 : 0;
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      const int x = lesser(static_cast<int>(at.x[i]), in.size.width - 2);
      const int y = lesser(static_cast<int>(at.y[i]), in.size.height - 2);
      const float across = magnitude((at.x[i] - float(x)) - shift), down = at.y[i] - float(y);
      const int corner = origin + y * stride_y + x * stride_x;
      const Bytes<2> upper(words, corner, 6), lower(words, corner + stride_y, 6);
      // Between them, 2^126 and 2^23 undo the scale of `tiny`.
      const float bottom = down * 0x1p126f, top = 0x1p126f - bottom;
      const float top_right = across * top, bottom_right = across * bottom;
      AF_UNROLL
      for (int c = 0; c < 3; ++c) {
        values[c][i] =
            0x1p23f * ((top - top_right) * upper.tiny(c) + top_right * upper.tiny(c + 3) +
                       (bottom - bottom_right) * lower.tiny(c) + bottom_right * lower.tiny(c + 3));
      }
    }
  }
};

}  // namespace augfuse::cuda
