// Each thread sums the footprints of its own pixels, whose overlap the L1 cache serves.
#include "cuda/quad.cuh"
#include "kernels/resample/filter.h"
#include "kernels/resample/resample.h"

namespace augfuse {
namespace cuda {

// sums[c] = the sum over the taps of weight * what `values_at(tap, values)` gives
template <int C, class ValuesAt>
AF_INLINE void filter(const Footprint& taps, float scale, float (&sums)[C], ValuesAt values_at) {
  AF_UNROLL
  for (int c = 0; c < C; ++c) sums[c] = 0;
  for (int begin = 0; begin < taps.count; begin += kTapsPerPart) {
    const int end = lesser(begin + kTapsPerPart, taps.count);
    float part[C] = {};
    AF_KEEP_LOOP
    for (int tap = begin; tap < end; ++tap) {
      float values[C];
      values_at(taps.first + tap, values);
      const float weight = taps.weight(tap) * scale;
      AF_UNROLL
      for (int c = 0; c < C; ++c) part[c] += weight * values[c];
    }
    AF_UNROLL
    for (int c = 0; c < C; ++c) sums[c] += part[c];
  }
}

template <class T, int C>
struct ResampleBody : QuadBody {
  AF_INLINE static void run(const Thread& thread, Shared&) {
    const Quad quad = quad_of(thread);
    if (quad.pixels <= 0) return;
    const Image in = thread.pass.in;
    const Resampling resampling = thread.pass.resampling;
    const Footprint down = footprint(resampling.y[quad.y], in.size.height, resampling.size.height);
    const float scale_y = 1 / down.total();

    for (int channel = 0; channel < in.channels; channel += C) {
      float values[C][kQuad];
      AF_UNROLL
      for (int i = 0; i < kQuad; ++i) {
        const int x = resampling.x[quad.x + lesser(i, quad.pixels - 1)];
        const Footprint across = footprint(x, in.size.width, resampling.size.width);
        const float scale_x = 1 / across.total();
        float pixel[C];
        filter(down, scale_y, pixel, [&](int y, float (&row)[C]) {
          const T* start = in.at<T>(y, 0, channel);
          filter(across, scale_x, row, [&](int column, float (&taps)[C]) {
            AF_UNROLL
            for (int c = 0; c < C; ++c) {
              taps[c] = read_pixel(start + column * in.stride_x + c * in.stride_c);
            }
          });
        });
        AF_UNROLL
        for (int c = 0; c < C; ++c) values[c][i] = pixel[c];
      }
      finish(thread, quad, channel, values);
    }
  }
};

}  // namespace cuda

cuda::Kernel resample_cuda_kernel(const PackedPass& pass) {
  return cuda::kernel_by_pixel<cuda::ResampleBody>(pass);
}

}  // namespace augfuse
