// Element types, and how a pixel's bits become a float and back.
#pragma once

#include <iosfwd>
#include <string_view>

#include "core/lanes.h"

namespace augfuse {

// Images have one of the first five, or int16. The others serve masks and parameters.
enum class DType : uint8_t {
  kUInt8,
  kUInt16,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt32,
  kUInt64,
  kUnsupported,
};

inline bool is_image_type(DType type) { return type <= DType::kFloat32 || type == DType::kInt16; }

struct DTypeInfo {
  std::string_view name;
  int size;
  bool is_float;
  double lowest, highest;
};

const DTypeInfo& info(DType type);
std::ostream& operator<<(std::ostream& out, DType type);

// Element `index` of an array of any supported type, as a double or, exactly, as an integer.
double read_number(const void* data, DType type, int64_t index);
int64_t read_integer(const void* data, DType type, int64_t index);

// The bits that store `value` in `type`.
uint64_t element_bits(double value, DType type);

enum class Float16 : uint16_t {};
enum class BFloat16 : uint16_t {};

// Calls `body` with a value of the C++ type that an image of `type` holds.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Body>
AF_INLINE void with_pixel_type(DType type, Body&& body) {
  switch (type) {
    case DType::kUInt8:
      return body(uint8_t{});
    case DType::kUInt16:
      return body(uint16_t{});
    case DType::kInt16:
      return body(int16_t{});
    case DType::kFloat16:
      return body(Float16{});
    case DType::kBFloat16:
      return body(BFloat16{});
    default:
      return body(float{});
  }
}

// Calls `body` with an unsigned integer of `bytes` bytes.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Body>
AF_INLINE void with_element_size(int bytes, Body&& body) {
  switch (bytes) {
    case 1:
      return body(uint8_t{});
    case 2:
      return body(uint16_t{});
    case 4:
      return body(uint32_t{});
    default:
      return body(uint64_t{});
  }
}

// The unsigned integer as wide as T.
template <class T>
using Storage = std::conditional_t<sizeof(T) == 1, uint8_t,
                                   std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>>;

template <class F>
AF_INLINE F decode_float16(IntLanes<F> bits) {
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<uint16_t>(bits)));
  return value;
#else
  using I = IntLanes<F>;
  const I body = bits & 0x7fff;
  const I subnormal = bit_cast<I>(convert<F>(body) * 0x1p-24f);
  const I normal = (body << 13) + (112 << 23);
  const I finite = body < 0x400 ? subnormal : normal;
  return bit_cast<F>((body >= 0x7c00 ? normal | 0x7f800000 : finite) | ((bits & 0x8000) << 16));
#endif
}

template <class F>
AF_INLINE IntLanes<F> encode_float16(F value) {
#ifdef __CUDA_ARCH__
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  using I = IntLanes<F>;
  const I body = bit_cast<I>(value) & 0x7fffffff;
  const I normal = (body - (112 << 23) + 0xfff + ((body >> 13) & 1)) >> 13;
  const I subnormal = bit_cast<I>(magnitude(value) + 0.5f) - 0x3f000000;
  const I number = body < (113 << 23) ? subnormal : lesser(normal, splat<I>(0x7c00));
  const I nan = ((body >> 13) & 0x3ff) | 0x7e00;
  return (body > 0x7f800000 ? nan : number) | ((bit_cast<I>(value) >> 16) & 0x8000);
#endif
}

template <class F>
AF_INLINE IntLanes<F> encode_bfloat16(F value) {
  using I = IntLanes<F>;
  const I body = bit_cast<I>(value) & 0x7fffffff;
  const I capped = lesser(body, splat<I>(0x7f800000));
  const I number = (capped + 0x7fff + ((capped >> 16) & 1)) >> 16;
  return (body > 0x7f800000 ? (body >> 16) | 0x40 : number) | ((bit_cast<I>(value) >> 16) & 0x8000);
}

// `bits` holds one zero-extended T in each lane.
template <class T, class F = float>
AF_INLINE F decode(IntLanes<F> bits) {
  if constexpr (std::is_same_v<T, int16_t>) {
    return convert<F>(bits << 16 >> 16);
  } else if constexpr (std::is_integral_v<T>) {
    return convert<F>(bits);
  } else if constexpr (std::is_same_v<T, Float16>) {
    return decode_float16<F>(bits);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return bit_cast<F>(bits << 16);
  } else {
    return bit_cast<F>(bits);
  }
}

// For a value already within the range of the integer type T.
template <class T, class F>
AF_INLINE IntLanes<F> round_to_level(F value) {
  return bit_cast<IntLanes<F>>(value + kRoundingShift) & int32_t{static_cast<Storage<T>>(~0)};
}

// Rounds to nearest. Integers saturate, and NaN becomes their lowest.
template <class T, class F>
AF_INLINE IntLanes<F> encode(F value) {
  if constexpr (std::is_same_v<T, int16_t>) {
    return round_to_level<T>(clamp_or_low(value, INT16_MIN, INT16_MAX));
  } else if constexpr (std::is_integral_v<T>) {
    return round_to_level<T>(clamp_or_low(value, 0, static_cast<T>(~0)));
  } else if constexpr (std::is_same_v<T, Float16>) {
    return encode_float16(value);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return encode_bfloat16(value);
  } else {
    return bit_cast<IntLanes<F>>(value);
  }
}

template <class T>
AF_INLINE int32_t load_bits(const T* element) {
  return static_cast<int32_t>(bit_cast<Storage<T>>(*element));
}

template <class T>
AF_INLINE T from_bits(int32_t bits) {
  return bit_cast<T>(static_cast<Storage<T>>(bits));
}

}  // namespace augfuse
