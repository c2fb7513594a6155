// Arithmetic written once for plain numbers (CUDA, host code) and for SIMD vectors (CPU kernels).
// `F` is float or a vector of floats, and `IntLanes<F>` has as many 32-bit integers.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

// Always inlined, so that the linker can never hand an AVX-512 copy to the portable path.
#ifdef __CUDACC__
#define AF_INLINE __host__ __device__ __forceinline__
#else
#define AF_INLINE inline __attribute__((always_inline))
#endif

#if defined(__CUDA_ARCH__)
#define AF_UNROLL _Pragma("unroll")
#define AF_KEEP_LOOP _Pragma("unroll 1")
#define AF_UNROLL_THRICE _Pragma("unroll 3")
#elif defined(__CUDACC__)
#define AF_UNROLL
#define AF_KEEP_LOOP
#define AF_UNROLL_THRICE
#else
#define AF_UNROLL _Pragma("GCC unroll 16")
#define AF_KEEP_LOOP
#define AF_UNROLL_THRICE
#endif

namespace augfuse {

template <class F>
using IntLanes = std::conditional_t<std::is_arithmetic_v<F>, int32_t, decltype(F{} < F{})>;

template <class F>
struct WordsOf {
#ifndef __CUDACC__
  typedef uint32_t Type __attribute__((vector_size(sizeof(F))));
#endif
};
template <>
struct WordsOf<float> {
  using Type = uint32_t;
};
// As many unsigned 32-bit integers, whose arithmetic wraps around.
template <class F>
using WordLanes = typename WordsOf<F>::Type;

template <class To, class From>
AF_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class V, class Scalar>
AF_INLINE V splat(Scalar value) {
  return value - V{};
}

// Converts each lane as a cast would.
template <class To, class From>
AF_INLINE To convert(From from) {
  if constexpr (std::is_arithmetic_v<From>) {
    return static_cast<To>(from);
  } else {
#ifndef __CUDACC__
    return __builtin_convertvector(from, To);
#endif
  }
}

// table[index], in each lane.
template <class F>
AF_INLINE F gather(const float* table, IntLanes<F> index) {
  if constexpr (std::is_arithmetic_v<F>) {
    return table[index];
  } else {
    F values;
    AF_UNROLL
    for (size_t lane = 0; lane < sizeof(F) / sizeof(float); ++lane)
      values[lane] = table[index[lane]];
    return values;
  }
}

#ifdef __AVX2__
template <class V>
concept FloatVector = std::is_same_v<decltype(+V{}[0]), float>;
#endif

// Both return `b` when either is NaN, so the argument order decides whether NaN survives.
// x86 has instructions that do just that, but GCC does not pick them for vectors.
template <class V>
AF_INLINE V lesser(V a, V b) {
#ifdef __AVX2__
  if constexpr (FloatVector<V>) {
    asm("vminps %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
  }
#endif
  return a < b ? a : b;
}

template <class V>
AF_INLINE V greater(V a, V b) {
#ifdef __AVX2__
  if constexpr (FloatVector<V>) {
    asm("vmaxps %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
  }
#endif
  return a > b ? a : b;
}

// These are `lesser` and `greater` in one GPU instruction, which may lose a NaN in `b`.
template <class F>
AF_INLINE F least_of(F a, F b) {
#ifdef __CUDA_ARCH__
  return fminf(a, b);
#else
  return lesser(a, b);
#endif
}

template <class F>
AF_INLINE F most_of(F a, F b) {
#ifdef __CUDA_ARCH__
  return fmaxf(a, b);
#else
  return greater(a, b);
#endif
}

// NaN becomes `low`.
template <class F>
AF_INLINE F clamp_or_low(F x, float low, float high) {
#ifdef __CUDA_ARCH__
  return fminf(fmaxf(x, low), high);
#else
  return lesser(greater(x, splat<F>(low)), splat<F>(high));
#endif
}

// NaN stays NaN.
template <class F>
AF_INLINE F at_least(F x, float low) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(low));
  return x;
#else
  return greater(splat<F>(low), x);
#endif
}

// NaN stays NaN.
template <class F>
AF_INLINE F clamp_or_nan(F x, float low, float high) {
  x = at_least(x, low);
#if __CUDA_ARCH__ >= 800
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(high));
  return x;
#else
  return lesser(splat<F>(high), x);
#endif
}

template <class F>
AF_INLINE F magnitude(F x) {
#ifdef __CUDA_ARCH__
  return fabsf(x);
#else
  return bit_cast<F>(bit_cast<IntLanes<F> >(x) & 0x7fffffff);
#endif
}

template <class F>
AF_INLINE auto is_finite(F x) {
  return magnitude(x) < __builtin_inff();
}

// For a normal `b`. On a GPU, the last two bits are traded for far fewer instructions.
template <class Real>
AF_INLINE Real quotient(Real a, Real b) {
#ifdef __CUDA_ARCH__
  Real inverse;
  if constexpr (sizeof(Real) == 4) {
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
  } else {
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(b));
    const double error = 1 - b * inverse;
    inverse += inverse * (error + error * error);
  }
  return a * inverse;
#else
  return a / b;
#endif
}

template <class Real>
AF_INLINE Real square_root(Real x) {
#ifdef __CUDA_ARCH__
  static_assert(sizeof(Real) == 4);
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  if constexpr (std::is_arithmetic_v<Real>) {
    return static_cast<Real>(__builtin_sqrt(x));
  } else {
    for (size_t lane = 0; lane < sizeof x / sizeof x[0]; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
    return x;  // which the compiler makes one instruction of
  }
#endif
}

// Adding this leaves the nearest integer (ties to even) in the low bits, for |x| < 2^22.
inline constexpr float kRoundingShift = 0x1.8p23f;

template <class F>
AF_INLINE F round_to_even(F x) {
  return (x + kRoundingShift) - kRoundingShift;
}

template <class Int>
AF_INLINE constexpr Int divide_up(Int count, std::type_identity_t<Int> unit) {
  return (count + unit - 1) / unit;
}

}  // namespace augfuse
