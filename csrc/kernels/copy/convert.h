// The kernels for Sampling::kConvert, through which a map of any type is interpolated as float32.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

// Calls `body` with a value of the C++ type that stores `type`, which is not an image's.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Body>
AF_INLINE void with_other_type(DType type, Body&& body) {
  switch (type) {
    case DType::kBool:
      return body(bool{});
    case DType::kInt8:
      return body(int8_t{});
    case DType::kInt32:
      return body(int32_t{});
    case DType::kInt64:
      return body(int64_t{});
    case DType::kUInt32:
      return body(uint32_t{});
    case DType::kUInt64:
      return body(uint64_t{});
    default:
      return body(double{});
  }
}

// Any byte but 0 is true, so a bool is read as a byte.
template <class T>
using ReadAs = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <class T>
AF_INLINE float to_float(ReadAs<T> value) {
  return static_cast<float>(static_cast<T>(value));
}

// Integers round to nearest and saturate, and NaN becomes their lowest.
template <class T>
AF_INLINE T from_float(float value) {
  if constexpr (std::is_same_v<T, double>) {
    return value;
  } else if constexpr (std::is_same_v<T, bool>) {
    return value >= 0.5f;
  } else {
    constexpr T kHighest = T(std::make_unsigned_t<T>(~T{}) >> std::is_signed_v<T>);
    constexpr T kLowest = T(~kHighest);
    const float whole = magnitude(value) < 0x1p22f ? round_to_even(value) : value;
    return whole >= float(kHighest) ? kHighest : whole > float(kLowest) ? T(whole) : kLowest;
  }
}

cpu::Kernel convert_rows;

cuda::Kernel convert_cuda_kernel();

}  // namespace augfuse
