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

struct PasteBody : QuadBody {
  AF_INLINE static void run(const Block& block, Shared&) {
    each_quad(block, square_of(block), [](const Block& block, Quad quad) {
      with_element_size(block.pass.element_size,
                        [&](auto element) { paste<decltype(element)>(block.pass, quad); });
    });
  }

 private:
  template <class T>
  AF_INLINE static void paste(const PackedPass& pass, Quad quad) {
    const Image own = read_record(&pass.in), partner = partner_of(pass);
    const T* from[kQuad];
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      const int x = quad.x + lesser(i, quad.pixels - 1);
      const bool is_pasted = read<uint8_t>(stencil_row(pass, quad.y) + x);
      from[i] = is_pasted ? partner.at<T>(quad.y, x) : own.at<T>(quad.y, x);
    }
    AF_KEEP_LOOP
    for (int channel = 0; channel < own.channels; ++channel) {
      T bits[1][kQuad];
      AF_UNROLL
      for (int i = 0; i < kQuad; ++i) bits[0][i] = read<T>(from[i] + channel * own.stride_c);
      store_quad<T>(read_record(pinned(&pass.out)), quad, channel, bits);
    }
  }
};

}  // namespace cuda

cuda::Kernel paste_cuda_kernel() { return cuda::kernel_of<cuda::PasteBody>(); }

cuda::Kernel blend_cuda_kernel(const PackedPass& pass) {
  return pass.in.channels == 3 ? cuda::kernel_of<cuda::BlendBody<3>>()
                               : cuda::kernel_of<cuda::BlendBody<1>>();
}

}  // namespace augfuse
