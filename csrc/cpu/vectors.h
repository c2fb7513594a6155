// The vector types of one instruction set, and the few operations that need intrinsics.
//
// Code in *_simd.cpp files must not instantiate templates or inline functions that other files
// also use (std::vector<int>, std::min) unless they are AF_INLINE: the linker keeps one copy, which
// could be the AVX-512 one. A test checks the object files for this.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <utility>

#include "core/dtype.h"
#include "cpu/prefetch.h"

namespace augfuse::AUGFUSE_SIMD {

#if defined(__AVX512F__)
inline constexpr int kLanes = 16;
#elif defined(__AVX2__)
inline constexpr int kLanes = 8;
#else
inline constexpr int kLanes = 4;
#endif

template <class T, int N>
using Vector __attribute__((vector_size(sizeof(T) * N))) = T;

using Floats = Vector<float, kLanes>;
using Ints = Vector<int32_t, kLanes>;
using Words = Vector<uint32_t, kLanes>;
using Doubles = Vector<double, kLanes / 2>;
using DoubleBits = Vector<uint64_t, kLanes / 2>;

template <class V>
AF_INLINE V load(const void* from) {
  V value;
  memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
AF_INLINE void store(void* to, V value) {
  memcpy(to, &value, sizeof value);
}

template <class V = Ints>
AF_INLINE V lane_numbers() {
  V numbers{};
  AF_UNROLL
  for (size_t lane = 0; lane < sizeof(V) / sizeof(numbers[0]); ++lane) numbers[lane] = lane;
  return numbers;
}

template <auto pick, class V, size_t... lane>
AF_INLINE V shuffle_lanes(V a, V b, std::index_sequence<lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, pick(lane)...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){pick(lane)...});
#endif
}

// Lane i of the result is lane pick(i) of a followed by b.
template <auto pick, class V>
AF_INLINE V shuffle(V a, V b) {
  return shuffle_lanes<pick>(a, b, std::make_index_sequence<sizeof(V) / sizeof(a[0])>{});
}

// Whether any lane of a comparison is true.
AF_INLINE bool any(Ints mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(__m256(mask));
#else
  return (DoubleBits(mask)[0] | DoubleBits(mask)[1]) != 0;
#endif
}

AF_INLINE bool any_above(Words a, uint32_t most_a, Words b, uint32_t most_b) {
#ifdef __AVX512F__
  return !_kortestz_mask16_u8(_mm512_cmpgt_epu32_mask(__m512i(a), _mm512_set1_epi32(most_a)),
                              _mm512_cmpgt_epu32_mask(__m512i(b), _mm512_set1_epi32(most_b)));
#else
  return any((a > most_a) | (b > most_b));
#endif
}

// Loads kLanes elements, each zero-extended to 32 bits.
template <class T>
AF_INLINE Ints load_widened(const T* from) {
  if constexpr (sizeof(T) == 4) {
    return load<Ints>(from);
  } else {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 1) return Ints(_mm512_cvtepu8_epi32(load<__m128i>(from)));
    return Ints(_mm512_cvtepu16_epi32(load<__m256i>(from)));
#elif defined(__AVX2__)
    if constexpr (sizeof(T) == 1) return Ints(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
    return Ints(_mm256_cvtepu16_epi32(load<__m128i>(from)));
#else
    return convert<Ints>(load<Vector<Storage<T>, kLanes> >(from));
#endif
  }
}

// Stores kLanes values that each fit in a T.
template <class T>
AF_INLINE void store_narrowed(T* to, Ints bits) {
  if constexpr (sizeof(T) == 4) {
    store(to, bits);
  } else {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 1) return store(to, _mm512_cvtepi32_epi8(__m512i(bits)));
    store(to, _mm512_cvtepi32_epi16(__m512i(bits)));
#elif defined(__AVX2__)
    const __m128i words = _mm_packus_epi32(_mm256_castsi256_si128(__m256i(bits)),
                                           _mm256_extracti128_si256(__m256i(bits), 1));
    if constexpr (sizeof(T) == 1) return _mm_storeu_si64(to, _mm_packus_epi16(words, words));
    store(to, words);
#else
    store(to, convert<Vector<Storage<T>, kLanes> >(bits));
#endif
  }
}

// `decode` and `encode` for vectors, with the processor's own float16 conversion.
template <class T>
AF_INLINE Floats decode_lanes(Ints bits) {
#ifdef __F16C__
  if constexpr (std::is_same_v<T, Float16>) {
    T halves[kLanes];
    store_narrowed(halves, bits);
#ifdef __AVX512F__
    return _mm512_cvtph_ps(load<__m256i>(halves));
#else
    return _mm256_cvtph_ps(load<__m128i>(halves));
#endif
  }
#endif
  return decode<T, Floats>(bits);
}

template <class T>
AF_INLINE Ints encode_lanes(Floats values) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, Float16>) {
    return Ints(_mm512_cvtepu16_epi32(_mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT)));
  }
#elif defined(__F16C__)
  if constexpr (std::is_same_v<T, Float16>) {
    return Ints(_mm256_cvtepu16_epi32(_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT)));
  }
#endif
  return encode<T>(values);
}

template <class T>
AF_INLINE Floats load_pixels(const T* from) {
  return decode_lanes<T>(load_widened(from));
}

template <class T>
AF_INLINE void store_pixels(T* to, Floats values) {
  store_narrowed(to, encode_lanes<T>(values));
}

// Two vectors share the work of narrowing.
template <class T>
AF_INLINE void store_two(T* to, Floats first, Floats second) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  if constexpr (std::is_integral_v<T> && sizeof(T) == 2) {
    const __m256i words =
        _mm256_packus_epi32(__m256i(encode<T>(first)), __m256i(encode<T>(second)));
    return store(to, _mm256_permute4x64_epi64(words, 0xd8));
  }
#endif
  store_pixels(to, first);
  store_pixels(to + kLanes, second);
}

// Heap memory for one call. Being in this namespace keeps its code apart per instruction set.
template <class T>
class Buffer {
 public:
  explicit Buffer(size_t count) : data_(new T[count]) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { delete[] data_; }
  T* data() const { return data_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  T* data_;
};

}  // namespace augfuse::AUGFUSE_SIMD
