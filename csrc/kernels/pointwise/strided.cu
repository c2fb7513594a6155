// The same pixel, where a pass is not a flat run: it mirrors, changes the layout or the type, or
// has an operation that reads more than the value.
#include "cuda/quad_load.cuh"
#include "cuda/quad_store.cuh"
#include "kernels/pointwise/pointwise.h"

namespace augfuse {
namespace cuda {

// C channels at a time: RGB in one go, and any other count one by one.
template <int C>
struct StridedBody : QuadBody {
  AF_INLINE static void run(const Block& block, Shared&) {
    each_quad(block, square_of(block), [](const Block& block, Quad quad) {
      AF_KEEP_LOOP
      for (int channel = 0; channel < channels_of<C>(block.pass); channel += C) {
        float values[C][kQuad];
        read_quad(read_record(pinned(&block.pass.in)), quad, channel, values);
        finish(block.afresh(), quad, channel, values);
      }
    });
  }
};

}  // namespace cuda

cuda::Kernel strided_cuda_kernel(const PackedPass& pass) {
  return pass.in.channels == 3 ? cuda::kernel_of<cuda::StridedBody<3>>()
                               : cuda::kernel_of<cuda::StridedBody<1>>();
}

}  // namespace augfuse
