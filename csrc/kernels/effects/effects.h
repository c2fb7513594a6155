// The kernels for Sampling::kEffect.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

AF_DECLARE_SIMD(cpu::Kernel sum_neighbours)
AF_DECLARE_SIMD(cpu::Kernel median_rows)
AF_DECLARE_SIMD(cpu::Kernel clahe_rows)
AF_DECLARE_SIMD(cpu::Kernel jpeg_planes)
AF_DECLARE_SIMD(cpu::Kernel jpeg_pixels)

cuda::Kernel sum_cuda_kernel(const PackedPass& pass);
cuda::Kernel median_cuda_kernel();
cuda::Kernel clahe_cuda_kernel(const PackedPass& pass);
cuda::Kernel jpeg_planes_cuda_kernel();
cuda::Kernel jpeg_pixels_cuda_kernel();

cpu::Kernel* effect_kernel(Effect::Kind kind);
cuda::Kernel effect_cuda_kernel(const PackedPass& pass);

AF_INLINE const float* numbers_of(const PackedPass& pass, const Tables& tables) {
  return tables.numbers + pass.table + pass.effect.first;
}

// Values as unsigned keys in the same order, of as few bits as their type allows.
struct Ranking {
  DType type;

  AF_INLINE int bits() const { return type == DType::kUInt8 ? 8 : is_whole() ? 16 : 32; }

  template <class F>
  AF_INLINE WordLanes<F> key_of(F value) const {
    if (is_whole()) return bit_cast<WordLanes<F>>(convert<IntLanes<F>>(value + offset()));
    const auto raw = bit_cast<IntLanes<F>>(value);
    return bit_cast<WordLanes<F>>(raw ^ (raw >> 31 | INT32_MIN));
  }

  template <class F>
  AF_INLINE F value_of(WordLanes<F> key) const {
    const auto raw = bit_cast<IntLanes<F>>(key);
    return is_whole() ? convert<F>(raw) - offset() : bit_cast<F>(raw ^ (~raw >> 31 | INT32_MIN));
  }

 private:
  AF_INLINE bool is_whole() const {
    return type == DType::kUInt8 || type == DType::kUInt16 || type == DType::kInt16;
  }
  AF_INLINE float offset() const { return type == DType::kInt16 ? 32768 : 0; }
};

// From black to white as 0 to 1. NaN becomes black.
template <class F>
AF_INLINE F share_of(F value, Levels levels) {
  return clamp_or_low((value - levels.black) * quotient(1.0f, levels.white - levels.black), 0, 1);
}

template <class F>
AF_INLINE F from_share(F share, Levels levels) {
  return levels.black + share * (levels.white - levels.black);
}

}  // namespace augfuse
