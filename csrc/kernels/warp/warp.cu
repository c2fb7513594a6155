#include "kernels/warp/samplers.cuh"
#include "kernels/warp/warp.h"
#include "kernels/warp/warp_body.cuh"

namespace augfuse {
namespace cuda {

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

template <class Sampling>
Kernel warp_kernel(const PackedPass& pass, const Tables& tables) {
  const Maps maps = maps_of(pass, tables);
  if (maps == Maps::kAny) return kernel_of<WarpBody<Sampling, Maps::kAny>>();
  return maps == Maps::kOneSpline ? kernel_of<WarpBody<Sampling, Maps::kOneSpline>>()
                                  : kernel_of<WarpBody<Sampling, Maps::kOneInFloat>>();
}

}  // namespace cuda

cuda::Kernel warp_cuda_kernel(const PackedPass& pass, const Tables& tables) {
  using namespace cuda;
  if (pass.sampling == Sampling::kNearestBits || !is_image_type(pass.in.type)) {
    return warp_kernel<BitsSampler>(pass, tables);
  }
  if (has_small_offsets(pass.in)) {
    if (RgbBytesSampler::takes(pass, tables, pass.in))
      return warp_kernel<RgbBytesSampler>(pass, tables);
    if (pass.in.channels == 3) return warp_kernel<Sampler<3, int>>(pass, tables);
    if (pass.in.channels == 1) return warp_kernel<Sampler<1, int>>(pass, tables);
  }
  require_no_colour(pass);
  return kernel_of<WarpBody<Sampler<kAnyChannels, int64_t>, Maps::kAny>>();
}

}  // namespace augfuse
