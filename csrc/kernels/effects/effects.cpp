#include "kernels/effects/effects.h"

namespace augfuse {

using enum Effect::Kind;

cpu::Kernel* effect_kernel(Effect::Kind kind) {
  switch (kind) {
    case kTaps:
    case kDisc:
      return AF_ACTIVE_SIMD(sum_neighbours);
    case kMedian:
      return AF_ACTIVE_SIMD(median_rows);
    case kClahe:
      return AF_ACTIVE_SIMD(clahe_rows);
    case kJpegPlanes:
      return AF_ACTIVE_SIMD(jpeg_planes);
    case kJpegPixels:
      return AF_ACTIVE_SIMD(jpeg_pixels);
  }
  __builtin_unreachable();
}

cuda::Kernel effect_cuda_kernel(const PackedPass& pass) {
  switch (pass.effect.kind) {
    case kTaps:
    case kDisc:
      return sum_cuda_kernel(pass);
    case kMedian:
      return median_cuda_kernel();
    case kClahe:
      return clahe_cuda_kernel(pass);
    case kJpegPlanes:
      return jpeg_planes_cuda_kernel();
    case kJpegPixels:
      return jpeg_pixels_cuda_kernel();
  }
  __builtin_unreachable();
}

}  // namespace augfuse
