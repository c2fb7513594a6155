#include "cuda/quad_load.cuh"
#include "cuda/quad_store.cuh"
#include "kernels/blend/blend.h"

namespace augfuse {
namespace cuda {

// C channels at a time: RGB in one go, and any other count one by one.
template <int C>
struct BlendBody : QuadBody {
  AF_INLINE static void run(const Block& block, Shared&) {
    each_quad(block, square_of(block), [](const Block& block, Quad quad) {
      AF_KEEP_LOOP
      for (int channel = 0; channel < channels_of<C>(block.pass); channel += C) {
        const PackedPass& pass = block.afresh().pass;
        float values[C][kQuad], partners[C][kQuad];
        read_quad(read_record(&pass.in), quad, channel, values);
        read_quad(partner_of(pass), quad, channel, partners);
        each_value(values, [&](int c, int i) {
          return blended(values[c][i], partners[c][i], pass.blend.own_share);
        });
        store_values(block.afresh(), quad, channel, values);
      }
    });
  }
};

}  // namespace cuda

cuda::Kernel blend_cuda_kernel(const PackedPass& pass) {
  return pass.in.channels == 3 ? cuda::kernel_of<cuda::BlendBody<3>>()
                               : cuda::kernel_of<cuda::BlendBody<1>>();
}

}  // namespace augfuse
