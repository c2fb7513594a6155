// The kernels for Sampling::kBlend and kPaste: the same pixel of two images that are laid out
// alike.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

AF_INLINE Image partner_of(const PackedPass& pass) {
  Image partner = pass.in;
  partner.data = pass.blend.partner;
  return partner;
}

template <class F>
AF_INLINE F blended(F own, F partners, float own_share) {
  return own_share * own + (1 - own_share) * partners;
}

AF_INLINE const uint8_t* stencil_row(const PackedPass& pass, int y) {
  return pass.blend.stencil + int64_t{y} * pass.out.size.width;
}

AF_DECLARE_SIMD(cpu::Kernel blend_rows)
AF_DECLARE_SIMD(cpu::Kernel paste_rows)

cuda::Kernel blend_cuda_kernel(const PackedPass& pass);
cuda::Kernel paste_cuda_kernel();

}  // namespace augfuse
