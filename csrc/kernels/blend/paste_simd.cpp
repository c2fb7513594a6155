// A stencil has long runs, so each row is copied run by run from one image or the other.
#include "cpu/vectors.h"
#include "kernels/blend/blend.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

int end_of_run(const uint8_t* stencil, int x, int width) {
  const uint8_t value = stencil[x];
  const Words same = splat<Words>(value * 0x01010101u);
  while (x + int(sizeof same) <= width && !any(load<Words>(stencil + x) != same)) x += sizeof same;
  while (x < width && stencil[x] == value) ++x;
  return x;
}

template <class T>
void copy_run(const Image& in, const Image& out, int y, int x, int pixels) {
  if (in.is_packed() && out.is_packed()) {
    return void(memcpy(out.at<T>(y, x), in.at<T>(y, x), sizeof(T) * pixels * in.channels));
  }
  for (int c = 0; c < in.channels; ++c) {
    const T* from = in.at<T>(y, x, c);
    T* to = out.at<T>(y, x, c);
    if (in.stride_x == 1 && out.stride_x == 1) {
      memcpy(to, from, sizeof(T) * pixels);
    } else {
      for (int i = 0; i < pixels; ++i) to[i * out.stride_x] = from[i * in.stride_x];
    }
  }
}

}  // namespace

void paste_rows(const PackedPass& pass, const Tables&, int top, int bottom) {
  const Image partner = partner_of(pass);
  const int width = pass.out.size.width;
  with_element_size(pass.element_size, [&]<class T>(T) {
    for (int y = top; y < bottom; ++y) {
      const uint8_t* stencil = stencil_row(pass, y);
      for (int x = 0, end; x < width; x = end) {
        end = end_of_run(stencil, x, width);
        copy_run<T>(stencil[x] ? partner : pass.in, pass.out, y, x, end - x);
      }
    }
  });
}

}  // namespace augfuse::AUGFUSE_SIMD
