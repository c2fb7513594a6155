// Every access that a kernel makes to pixels and to shared memory. Built by a host compiler, each
// is reported to the `host` functions, which the tests supply and which look for races.
#pragma once

#include <stdexcept>

#include "core/dtype.h"

namespace augfuse::cuda {

namespace host {
enum class Access { kRead, kWrite, kAtomic };
void note_write(const void* address, size_t bytes);
void note_shared(const void* address, Access access);
uint32_t read_word_around(const void* address);
}  // namespace host

// N elements that one instruction loads or stores.
template <class T, int N>
struct alignas(sizeof(T) * N) Wide {
  T elements[N];
};

template <class Word>
AF_INLINE bool is_aligned(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % sizeof(Word) == 0;
}

#ifdef __CUDA_ARCH__
// The built-in type that moves a Word whole.
template <class Word>
using Carrier = std::conditional_t<sizeof(Word) == 16, uint4,
                                   std::conditional_t<sizeof(Word) == 8, uint2, Storage<Word>>>;
#endif

// Kernels never write what they read, so loads may use the read-only cache.
template <class Word>
AF_INLINE Word read(const void* address) {
#ifdef __CUDA_ARCH__
  return bit_cast<Word>(__ldg(static_cast<const Carrier<Word>*>(address)));
#else
  return *static_cast<const Word*>(address);
#endif
}

// Reads a descriptor 16 bytes at a time. The compiler drops the loads whose fields go unused.
template <class Record>
AF_INLINE Record read_record(const Record* record) {
#ifdef __CUDA_ARCH__
  using Part = Wide<uint32_t, 4>;
  static_assert(alignof(Record) == sizeof(Part));
  struct {
    Part parts[sizeof(Record) / sizeof(Part)];
  } copy;
  AF_UNROLL
  for (size_t i = 0; i < sizeof(Record) / sizeof(Part); ++i) {
    copy.parts[i] = read<Part>(reinterpret_cast<const Part*>(record) + i);
  }
  return bit_cast<Record>(copy);
#else
  return *record;
#endif
}

template <class Word>
AF_INLINE void write(void* address, const Word& value) {
#if defined(__CUDA_ARCH__)
  __stwb(static_cast<Carrier<Word>*>(address), bit_cast<Carrier<Word>>(value));
#else
#ifndef __CUDACC__
  host::note_write(address, sizeof value);
#endif
  *static_cast<Word*>(address) = value;
#endif
}

AF_INLINE void count_atomically(int* counter) {
#ifdef __CUDA_ARCH__
  atomicAdd(counter, 1);
#else
  ++*counter;
#endif
}

template <class T>
AF_INLINE float read_pixel(const T* address) {
  return decode<T>(static_cast<int32_t>(read<Storage<T>>(address)));
}

// An image's bytes, counted from the aligned word that holds its first.
struct Words {
  const uint32_t* first;
  int lead;

  AF_INLINE explicit Words(const void* data) : lead(reinterpret_cast<uintptr_t>(data) % 4) {
    first = reinterpret_cast<const uint32_t*>(static_cast<const char*>(data) - lead);
  }
};

// Up to 4 * N bytes from any offset, in at most N + 1 loads. Only aligned words that hold a wanted
// byte are read, so no load leaves the pages of the image.
template <int N>
class Bytes {
 public:
  // `offset` includes the words' lead. Bytes from `count` on are unspecified.
  AF_INLINE Bytes(const Words& words, int offset, int count) {
    const uint32_t* const start = words.first + (offset >> 2);
    const int end = (offset & 3) + count;
    uint32_t low = word_at(start);
    AF_UNROLL
    for (int i = 0; i < N; ++i) {
      // Any value will do for a word that is not wanted, and this one is at hand.
      const uint32_t high = end > 4 * (i + 1) ? word_at(start + i + 1) : offset & 3;
      words_[i] = shifted(low, high, offset);
      low = high;
    }
  }

  AF_INLINE float operator[](int i) const { return static_cast<float>(bit_cast<int>(tiny(i))); }

  // Byte i times 2^-149, which is the float with the same bits. That takes one permutation, where a
  // conversion takes two instructions or a slower unit. A GPU multiplies subnormals at full speed.
  AF_INLINE float tiny(int i) const {
#ifdef __CUDA_ARCH__
    return bit_cast<float>(__byte_perm(words_[i / 4], 0, 0x4440 + i % 4));
#else
    return bit_cast<float>(words_[i / 4] >> i % 4 * 8 & 0xff);
#endif
  }

 private:
  AF_INLINE static uint32_t word_at(const uint32_t* address) {
#ifdef __CUDACC__
    return read<uint32_t>(address);
#else
    return host::read_word_around(address);
#endif
  }
  AF_INLINE static uint32_t shifted(uint32_t low, uint32_t high, uint32_t bytes) {
#ifdef __CUDA_ARCH__
    return __funnelshift_r(low, high, 8 * bytes);
#else
    return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> bytes % 4 * 8);
#endif
  }

  uint32_t words_[N];
};

// A part of a block's shared memory. A thread may read only what an earlier phase wrote.
template <class T, int N = 1>
class SharedArray {
 public:
  AF_INLINE T operator[](int i) const {
    note(i, host::Access::kRead);
    return items_[i];
  }
  AF_INLINE void set(int i, const T& value) {
    note(i, host::Access::kWrite);
    items_[i] = value;
  }
  // `first` is a multiple of kCount.
  template <int kCount>
  AF_INLINE void set_run(int first, const Wide<T, kCount>& values) {
    for (int i = 0; i < kCount; ++i) note(first + i, host::Access::kWrite);
    *reinterpret_cast<Wide<T, kCount>*>(items_ + first) = values;
  }
  // For integers, whose sum does not depend on the order of the threads.
  AF_INLINE void add_atomically(int i, T value) {
    static_assert(std::is_integral_v<T>);
    note(i, host::Access::kAtomic);
#ifdef __CUDA_ARCH__
    atomicAdd(items_ + i, value);
#else
    items_[i] += value;
#endif
  }

 private:
  AF_INLINE void note([[maybe_unused]] int i, [[maybe_unused]] host::Access access) const {
#ifndef __CUDACC__
    if (i < 0 || i >= N) throw std::logic_error("a CUDA kernel left an array in shared memory");
    host::note_shared(items_ + i, access);
#endif
  }

  alignas(16) T items_[N];
};

}  // namespace augfuse::cuda
