#include <algorithm>
#include <span>

#include "cuda/quad_load.cuh"
#include "cuda/quad_store.cuh"
#include "kernels/warp/positions.cuh"
#include "kernels/warp/warp.h"

namespace augfuse {
namespace cuda {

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
      const Image in = read_record(pinned(&block.pass.in));
      Values values;
      with_pixel_type(in.type, [&](auto pixel) {
        const Elements<decltype(pixel), Offset> elements(in, channel);
        nearest ? pick(elements, in.size, at, values) : interpolate(elements, in.size, at, values);
      });
      if (at.meets_border) {
        each_value(values, [&](int c, int i) {
          return at.coverage[i].blend(values[c][i],
                                      fill_colour_of(block.pass, block.launch.tables, channel + c));
        });
      }
      finish(block.afresh(), quad, channel, values);
    }
  }

 private:
  template <class T>
  AF_INLINE static void pick(const Elements<T, Offset>& in, Size size, const Positions& at,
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
  AF_INLINE static void interpolate(const Elements<T, Offset>& in, Size size, const Positions& at,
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
  static constexpr bool kNeedsMap = true;

  static bool takes(const PackedPass& pass, const Tables& tables) {
    const Image& in = pass.in;
    const std::span maps(tables.maps + pass.maps.first, pass.maps.count);
    return pass.sampling == Sampling::kBilinear && in.type == DType::kUInt8 &&
           (in.is_rgb() || in.is_rgb(-1)) && in.size.width > 1 && in.size.height > 1 &&
           pass.fill_colour < 0 && std::ranges::count(maps, Border::kWrap, &PackedMap::border) == 0;
  }

  AF_INLINE static bool is_nearest(const PackedPass&) { return false; }

  AF_INLINE static void run(const Block& block, Quad quad, const Positions& at, bool) {
    const Image in = read_record(&block.pass.in);
    const Words words(in.data);
    const int stride_x = static_cast<int>(in.stride_x), stride_y = static_cast<int>(in.stride_y);
    // In a mirrored view, the second tap comes first.
    const int origin = words.lead + lesser(stride_x, 0);
    const float shift = stride_x < 0 ? 1 : 0;
    float values[3][kQuad];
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
    if (at.meets_border) {
      each_value(values, [&](int c, int i) {
        return at.coverage[i].cover * values[c][i] + at.coverage[i].backdrop;
      });
    }
    finish(block, quad, 0, values);
  }
};

// Sampling::kNearestBits, for elements of any width.
struct BitsSampler {
  static constexpr bool kNeedsMap = false;

  AF_INLINE static bool is_nearest(const PackedPass&) { return true; }

  AF_INLINE static void run(const Block& block, Quad quad, const Positions& at, bool) {
    const Image in = read_record(&block.pass.in);
    with_element_size(block.pass.element_size, [&](auto element) {
      using T = decltype(element);
      const T fill = static_cast<T>(block.pass.fill_bits);
      AF_KEEP_LOOP
      for (int channel = 0; channel < in.channels; ++channel) {
        T bits[1][kQuad];
        AF_UNROLL
        for (int i = 0; i < kQuad; ++i) {
          const T* nearest = in.at<T>(nearest_pixel(pinned(at.y[i]), in.size.height),
                                      nearest_pixel(pinned(at.x[i]), in.size.width), channel);
          bits[0][i] = at.meets_border && at.coverage[i].cover == 0 ? fill : read<T>(nearest);
        }
        store_quad<T>(read_record(pinned(&block.pass.out)), quad, channel, bits);
      }
    });
  }
};

template <class Sampling, Maps kMaps>
struct WarpBody : QuadBody {
  using Shared = std::conditional_t<kMaps == Maps::kOneInFloat, NoSharedMemory, SplineSquare>;
  static constexpr int kRegisters = kMaps == Maps::kAny ? 128 : 64;

  AF_INLINE static void run(const Block& block, Shared& shared) {
    if constexpr (kMaps == Maps::kOneInFloat) {
      warp(block, square_of(block), {});
    } else {
      const Range maps = block.pass.maps;
      const bool has_spline = kMaps == Maps::kOneSpline ||
                              (maps.count && block.launch.float_maps[maps.first].knot_count);
      // Where float32 will not do for the whole square, it mostly does for the quarters.
      AF_KEEP_LOOP
      for (int quarter = kWhole; quarter < 4; ++quarter) {
        const Square part = quarter == kWhole ? square_of(block.afresh())
                                              : square_of(block.afresh()).quarter(quarter);
        if (lesser(part.size.width, part.size.height) <= 0) continue;
        const bool is_ready = !has_spline || shared.prepare(block.afresh(), part);
        if (is_ready || quarter != kWhole) {
          if (!is_ready) shared.list_positions(block, part);
          warp(block, part, {has_spline ? &shared : nullptr, !is_ready});
          if (quarter == kWhole) return;
        }
        block.barrier();
      }
    }
  }

 private:
  static constexpr int kWhole = -1;

  AF_INLINE static void warp(const Block& block, const Square& square, PreparedSpline spline) {
    each_quad(block, square, [&](const Block& block, Quad quad) {
      const bool nearest = Sampling::is_nearest(block.pass);
      Positions positions;
      positions.find<kMaps, Sampling::kNeedsMap>(block, quad, nearest, spline);
      Sampling::run(block, quad, positions, nearest);
    });
  }
};

template <class Sampling>
Kernel warp_kernel(const PackedPass& pass, const Tables& tables) {
  const PackedMap* map = pass.maps.count ? &tables.maps[pass.maps.first] : nullptr;
  if (pass.maps.count > 1 || (map && map->curve != Curve::kNone)) {
    return kernel_of<WarpBody<Sampling, Maps::kAny>>();
  }
  return map && (map->knot_count > kFewKnots || !is_precise_in_float(*map))
             ? kernel_of<WarpBody<Sampling, Maps::kOneSpline>>()
             : kernel_of<WarpBody<Sampling, Maps::kOneInFloat>>();
}

}  // namespace cuda

cuda::Kernel warp_cuda_kernel(const PackedPass& pass, const Tables& tables) {
  using namespace cuda;
  if (pass.sampling == Sampling::kNearestBits || !is_image_type(pass.in.type)) {
    return warp_kernel<BitsSampler>(pass, tables);
  }
  if (has_small_offsets(pass.in)) {
    if (RgbBytesSampler::takes(pass, tables)) return warp_kernel<RgbBytesSampler>(pass, tables);
    if (pass.in.channels == 3) return warp_kernel<Sampler<3, int>>(pass, tables);
    if (pass.in.channels == 1) return warp_kernel<Sampler<1, int>>(pass, tables);
  }
  require_no_colour(pass);
  return kernel_of<WarpBody<Sampler<kAnyChannels, int64_t>, Maps::kAny>>();
}

}  // namespace augfuse
