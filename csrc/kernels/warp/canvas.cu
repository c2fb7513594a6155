// Warps of a mosaic's canvas. A quad samples each part that it touches, which but for a seam is one
// at most.
#include "kernels/warp/samplers.cuh"
#include "kernels/warp/warp.h"
#include "kernels/warp/warp_body.cuh"

namespace augfuse {
namespace cuda {

template <class OfPart>
struct CanvasSampler {
  static constexpr int C = OfPart::C;
  static constexpr bool kNeedsMap = true;
  using Values = typename OfPart::Values;

  AF_INLINE static bool is_nearest(const PackedPass& pass) { return OfPart::is_nearest(pass); }

  AF_INLINE static void run(const Block& block, Quad quad, const Positions& at, bool nearest) {
    const Tables& tables = block.launch.tables;
    AF_KEEP_LOOP
    for (int channel = 0; channel < channels_of<C>(block.pass); channel += C) {
      Values values;
      sample(block, channel, at, nearest, values);
      if (at.meets_border) {
        each_value(values, [&](int c, int i) {
          return at.coverage[i].blend(values[c][i],
                                      fill_colour_of(block.pass, tables, channel + c));
        });
      }
      finish(block.afresh(), quad, channel, values);
    }
  }

 private:
  struct Extent {
    float least, most;

    AF_INLINE explicit Extent(const float (&at)[kQuad])
        : least(fminf(fminf(at[0], at[1]), fminf(at[2], at[3]))),
          most(fmaxf(fmaxf(at[0], at[1]), fmaxf(at[2], at[3]))) {}
  };

  AF_INLINE static void sample(const Block& block, int channel, const QuadPoints& at, bool nearest,
                               Values& values) {
    const PackedPart* parts = block.launch.tables.parts + read<int>(&block.pass.canvas.first);
    const Extent x(at.x), y(at.y);
    unsigned touched = 0;
    AF_UNROLL
    for (int index = 0; index < kCanvasParts; ++index) {
      touched |= read_record(parts + index).touches(x.least, x.most, y.least, y.most) << index;
    }

    float rest[kQuad] = {1, 1, 1, 1};
    each_value(values, [](int, int) { return 0.0f; });
    AF_KEEP_LOOP
    for (; touched; touched &= touched - 1) {
      const PackedPart part = read_record(parts + lowest_bit(touched));
      QuadPoints within = at;
      float covers[kQuad];
      AF_UNROLL
      for (int i = 0; i < kQuad; ++i) {
        covers[i] = part.enter(nearest, within.x[i], within.y[i]);
        rest[i] -= covers[i];
      }
      Values own;
      OfPart::sample(part.image, channel, within, nearest, own);
      each_value(values,
                 [&](int c, int i) { return values[c][i] + weighed(covers[i], own[c][i]); });
    }
    const float* fill = block.launch.tables.numbers + block.pass.canvas_fill + channel;
    each_value(values,
               [&](int c, int i) { return values[c][i] + rest[i] * read<float>(fill + c); });
  }

  AF_INLINE static int lowest_bit(unsigned bits) {
    return bits & 1 ? 0 : bits & 2 ? 1 : bits & 4 ? 2 : 3;
  }

  // Bytes are never NaN.
  AF_INLINE static float weighed(float cover, float value) {
    return std::is_same_v<OfPart, RgbBytesSampler> ? cover * value : weigh(cover, value);
  }
};

inline constexpr int kCanvasRegisters = 32;  // beyond those of a plain warp

template <class OfPart, Maps kMaps>
Kernel canvas_kernel() {
  return kernel_of<WarpBody<CanvasSampler<OfPart>, kMaps, kCanvasRegisters>>();
}

}  // namespace cuda

cuda::Kernel canvas_cuda_kernel(const PackedPass& pass, const Tables& tables) {
  using namespace cuda;
  const std::span parts(tables.parts + pass.canvas.first, pass.canvas.count);
  const bool is_simple = maps_of(pass, tables) == Maps::kOneInFloat;
  if (pass.in.channels == 3 && std::ranges::all_of(parts, has_small_offsets, &PackedPart::image)) {
    const auto is_rgb = [&](const Image& in) { return RgbBytesSampler::takes(pass, tables, in); };
    if (is_simple && std::ranges::all_of(parts, is_rgb, &PackedPart::image)) {
      return canvas_kernel<RgbBytesSampler, Maps::kOneInFloat>();
    }
    return is_simple ? canvas_kernel<Sampler<3, int>, Maps::kOneInFloat>()
                     : canvas_kernel<Sampler<3, int>, Maps::kAny>();
  }
  require_no_colour(pass);
  return canvas_kernel<Sampler<kAnyChannels, int64_t>, Maps::kAny>();
}

}  // namespace augfuse
