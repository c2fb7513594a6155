// The same pixel, where a pass is not a flat run: it mirrors, changes the layout or the type, or
// has an operation that reads the channel or the position.
#include "cuda/quad.cuh"
#include "kernels/pointwise/pointwise.h"

namespace augfuse {
namespace cuda {

// C channels at a time: RGB in one go, and any other count one by one.
template <int C>
struct StridedBody : QuadBody {
  AF_INLINE static void run(const Block& block, Shared&) {
    each_quad(block, square_of(block), [](const Block& block, Quad quad) {
      AF_KEEP_LOOP
      for (int channel = 0; channel < (C == 1 ? block.pass.in.channels : C); channel += C) {
        const Image in = read_record(pinned(&block.pass.in));
        float values[C][kQuad];
        if (C == 3 && in.type == DType::kUInt8 && quad.pixels == kQuad && in.stride_c == 1 &&
            (in.stride_x == 3 || in.stride_x == -3)) {
          read_rgb_bytes(in, quad, values);
        } else {
          with_pixel_type(in.type, [&](auto pixel) {
            const auto* first = in.at<decltype(pixel)>(quad.y, quad.x, channel);
            each_value(values, [&](int c, int i) {
              return i < quad.pixels ? read_pixel(first + i * in.stride_x + c * in.stride_c) : 0.0f;
            });
          });
        }
        finish(block.afresh(), quad, channel, values);
      }
    });
  }

 private:
  AF_INLINE static void read_rgb_bytes(const Image& in, Quad quad, float (&values)[C][kQuad]) {
    const bool is_mirrored = in.stride_x < 0;
    const Words words(in.at<uint8_t>(quad.y, is_mirrored ? quad.x + kQuad - 1 : quad.x));
    const Bytes<3> bytes(words, words.lead, 3 * kQuad);
    if (is_mirrored) {
      each_value(values, [&](int c, int i) { return bytes[3 * (kQuad - 1 - i) + c]; });
    } else {
      each_value(values, [&](int c, int i) { return bytes[3 * i + c]; });
    }
  }
};

}  // namespace cuda

cuda::Kernel strided_cuda_kernel(const PackedPass& pass) {
  return pass.in.channels == 3 ? cuda::kernel_of<cuda::StridedBody<3>>()
                               : cuda::kernel_of<cuda::StridedBody<1>>();
}

}  // namespace augfuse
