#include "kernels/warp/nearest_bits.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

template <class T, class Offset>
void copy_as(const PackedPass& pass, const Positions& span, const Offset* offsets) {
  const int pixels = span.pixels;
  const int64_t stride = pass.out.stride_x;
  const T fill = static_cast<T>(pass.fill_bits);
  for (int channel = 0; channel < pass.in.channels; ++channel) {
    const T* from = pass.in.at<T>(0, 0, channel);
    T* to = pass.out.at<T>(span.row, span.left, channel);
    int i = 0;
    for (; stride == 1 && i + 8 <= pixels; i += 8) {
      AF_UNROLL
      for (int j = 0; j < 8; ++j) to[i + j] = from[offsets[i + j]];
    }
    for (; i < pixels; ++i) to[i * stride] = from[offsets[i]];
    for (VectorSet rest = span.bordered; rest; rest &= rest - 1) {
      const int v = __builtin_ctzll(rest);
      for (int lane = 0; lane < lesser(kLanes, pixels - v * kLanes); ++lane) {
        if (span.coverages[v].cover[lane] == 0) to[(v * kLanes + lane) * stride] = fill;
      }
    }
  }
}

}  // namespace

void copy_nearest(const PackedPass& pass, const Positions& span) {
  const Image& in = pass.in;
  const auto [height, width] = in.size;
  const int64_t reach = __builtin_labs(in.stride_y) * height + __builtin_labs(in.stride_x) * width;
  const int vectors = divide_up(span.pixels, kLanes);
  with_element_size(info(in.type).size, [&]<class T>(T) {
    if (reach <= INT32_MAX) {
      const int stride_x = int(in.stride_x), stride_y = int(in.stride_y);
      Ints offsets[kSpanVectors];
      for (int v = 0; v < vectors; ++v) {
        offsets[v] = nearest_pixel(span.y[v], height) * stride_y +
                     nearest_pixel(span.x[v], width) * stride_x;
      }
      return copy_as<T>(pass, span, reinterpret_cast<const int32_t*>(offsets));
    }
    int64_t offsets[kSpanPixels];
    for (int i = 0; i < span.pixels; ++i) {
      const float x = span.x[i / kLanes][i % kLanes], y = span.y[i / kLanes][i % kLanes];
      offsets[i] = nearest_pixel(y, height) * in.stride_y + nearest_pixel(x, width) * in.stride_x;
    }
    copy_as<T>(pass, span, offsets);
  });
}

}  // namespace augfuse::AUGFUSE_SIMD
