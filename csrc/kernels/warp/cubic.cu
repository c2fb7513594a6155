// Bicubic warps. A thread takes its pixels one at a time, which needs few registers.
#include "kernels/warp/samplers.cuh"
#include "kernels/warp/warp.h"
#include "kernels/warp/warp_body.cuh"

namespace augfuse {
namespace cuda {

template <int C>
struct CubicSampler {
  static constexpr bool kNeedsMap = true;

  AF_INLINE static bool is_nearest(const PackedPass&) { return false; }

  AF_INLINE static void run(const Block& block, Quad quad, const Positions& at, bool) {
    AF_KEEP_LOOP
    for (int channel = 0; channel < channels_of<C>(block.pass); channel += C) {
      const Image in = read_record(pinned(&block.pass.in));
      float values[C][kQuad] = {};
      with_pixel_type(in.type, [&](auto pixel) {
        interpolate(Elements<decltype(pixel), int64_t>(in, channel), in.size,
                    block.pass.cubic_slope, at, values);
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
  AF_INLINE static void interpolate(const Elements<T, int64_t>& in, Size size, float slope,
                                    const QuadPoints& at, float (&values)[C][kQuad]) {
    AF_KEEP_LOOP
    for (int i = 0; i < kQuad; ++i) {
      const CubicTaps<float> across(select(at.x, i), size.width, slope),
          down(select(at.y, i), size.height, slope);
      float sums[C] = {};
      AF_KEEP_LOOP
      for (int row = 0; row < 4; ++row) {
        const int y = clamped(down.first + row, size.height);
        AF_UNROLL
        for (int c = 0; c < C; ++c) {
          const auto tap = [&](int x) {
            return read_pixel(in.at(y, clamped(across.first + x, size.width), c));
          };
          sums[c] += weigh(select(down.weights, row), across.template sum<T>(tap));
        }
      }
      AF_UNROLL
      for (int c = 0; c < C; ++c) push(values[c], sums[c]);
    }
  }
};

}  // namespace cuda

cuda::Kernel cubic_cuda_kernel(const PackedPass& pass) {
  using namespace cuda;
  constexpr int kMoreRegisters = 32;
  return pass.in.channels == 3 ? kernel_of<WarpBody<CubicSampler<3>, Maps::kAny, kMoreRegisters>>()
                               : kernel_of<WarpBody<CubicSampler<1>, Maps::kAny, kMoreRegisters>>();
}

}  // namespace augfuse
