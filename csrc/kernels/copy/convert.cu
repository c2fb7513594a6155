#include "cuda/quad.cuh"
#include "kernels/copy/convert.h"

namespace augfuse {
namespace cuda {

struct ConvertBody : QuadBody {
  template <class T>
  AF_INLINE static void convert(const Image& in, const Image& out, int y, int x, int channel) {
    if (out.type == DType::kFloat32) {
      write(out.at<float>(y, x, channel), to_float<T>(read<ReadAs<T>>(in.at<T>(y, x, channel))));
    } else {
      write(out.at<T>(y, x, channel), from_float<T>(read<float>(in.at<float>(y, x, channel))));
    }
  }

  AF_INLINE static void run(const Block& block, Shared&) {
    const Image in = block.pass.in, out = block.pass.out;
    each_quad(block, square_of(block), [&](const Block&, Quad quad) {
      with_other_type(out.type == DType::kFloat32 ? in.type : out.type, [&](auto element) {
        AF_KEEP_LOOP
        for (int channel = 0; channel < in.channels; ++channel) {
          AF_KEEP_LOOP
          for (int i = 0; i < quad.pixels; ++i) {
            convert<decltype(element)>(in, out, quad.y, quad.x + i, channel);
          }
        }
      });
    });
  }
};

}  // namespace cuda

cuda::Kernel convert_cuda_kernel() { return cuda::kernel_of<cuda::ConvertBody>(); }

}  // namespace augfuse
