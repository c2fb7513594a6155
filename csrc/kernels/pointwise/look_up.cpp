#include "kernels/pointwise/look_up.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <cstring>

#include "core/lanes.h"
#include "cpu/isa.h"
#include "cpu/prefetch.h"

namespace augfuse {
namespace {

// One load and one store per eight bytes leave the load ports to the table.
template <class T>
void look_up_portable(const T* table, const T* from, T* to, int64_t count) {
  constexpr int kBits = 8 * sizeof(T), kPerWord = 64 / kBits;
  int64_t i = 0;
  for (; i + kPerWord <= count; i += kPerWord) {
    uint64_t levels, mapped = 0;
    memcpy(&levels, from + i, 8);
    AF_UNROLL
    for (int shift = 0; shift < 64; shift += kBits)
      mapped |= uint64_t{table[T(levels >> shift)]} << shift;
    memcpy(to + i, &mapped, 8);
  }
  for (; i < count; ++i) to[i] = table[from[i]];
}

#ifdef __x86_64__
constexpr int kBytesAhead = 2048;

// A byte shuffle reads a 16-entry table and gives 0 for a negative index. Lowering the index by 16
// for each row of the table therefore switches off the rows past the byte's own; rows are stored
// as differences (XOR) from the one before, so those that stay on add up to the right entry.
__attribute__((target("avx2"))) void look_up_avx2(const uint8_t* table, const uint8_t* from,
                                                  uint8_t* to, int64_t count) {
  __m256i rows[16];
  for (int row = 0; row < 16; ++row) {
    const auto* entries = reinterpret_cast<const __m128i*>(table) + row;
    const __m128i previous = row % 8 ? _mm_loadu_si128(entries - 1) : _mm_setzero_si128();
    rows[row] = _mm256_broadcastsi128_si256(_mm_loadu_si128(entries) ^ previous);
  }
  int64_t i = 0;
  for (; i + 32 <= count; i += 32) {
    const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + i));
    __m256i index = bytes & _mm256_set1_epi8(127), low{}, high{};
    AF_UNROLL
    for (int row = 0; row < 8; ++row) {
      low ^= _mm256_shuffle_epi8(rows[row], index);
      high ^= _mm256_shuffle_epi8(rows[8 + row], index);
      index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i), _mm256_blendv_epi8(low, high, bytes));
  }
  look_up_portable(table, from + i, to + i, count - i);
}

__attribute__((target("avx2"))) void follow_lines_avx2(const Scale* lines, const uint8_t* from,
                                                       uint8_t* to, int64_t count) {
  constexpr int kBlock = 96;
  // Byte k of each lane of vector v is element 32 v + 4 lane + k, so its line is (lane + 2 v + k)
  // % 3.
  __m256 slopes[3], offsets[3];
  for (int i = 0; i < 24; ++i) {
    const Scale line = lines[(i / 8 + i % 8) % 3];
    slopes[i / 8][i % 8] = line.slope, offsets[i / 8][i % 8] = line.offset;
  }
  const __m256i firsts =
      _mm256_broadcastsi128_si256(_mm_setr_epi32(0x80808000, 0x80808004, 0x80808008, 0x8080800c));
  const __m256i back = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
  uint8_t rest[kBlock] = {};
  for (int64_t i = 0; i < count; i += kBlock) {
    const bool is_whole = i + kBlock <= count;
    if (!is_whole) memcpy(rest, from + i, count - i);
    const auto* in = reinterpret_cast<const __m256i*>(is_whole ? from + i : rest);
    auto* out = reinterpret_cast<__m256i*>(is_whole ? to + i : rest);
    AF_UNROLL
    for (int v = 0; v < 3; ++v) {
      const __m256i bytes = _mm256_loadu_si256(in + v);
      __m256i levels[4];
      AF_UNROLL
      for (int k = 0; k < 4; ++k) {
        const __m256 x = _mm256_cvtepi32_ps(
            _mm256_shuffle_epi8(bytes, _mm256_add_epi32(firsts, _mm256_set1_epi32(k))));
        levels[k] = _mm256_cvtps_epi32(slopes[(2 * v + k) % 3] * x + offsets[(2 * v + k) % 3]);
      }
      const __m256i packed = _mm256_packus_epi16(_mm256_packs_epi32(levels[0], levels[1]),
                                                 _mm256_packs_epi32(levels[2], levels[3]));
      _mm256_storeu_si256(out + v, _mm256_shuffle_epi8(packed, back));
    }
    if (!is_whole) memcpy(to + i, rest, count - i);
  }
}

// Element i goes through table i % N.
template <int N>
__attribute__((target("avx512f,avx512bw,avx512vbmi"))) void look_up_vbmi(
    const uint8_t* const* tables, const uint8_t* from, uint8_t* to, int64_t count) {
  constexpr uint64_t kEveryThird = 0x9249249249249249;
  __m512i quarters[N][4];
  for (int n = 0; n < N; ++n) memcpy(quarters[n], tables[n], sizeof quarters[n]);
  // The first step reaches a cache line of the output, so that no later store straddles two.
  int64_t step = 64 - reinterpret_cast<uintptr_t>(to) % 64;
  for (int64_t i = 0; i < count; i += step, step = 64) {
    prefetch(from + i, kBytesAhead);
    prefetch(to + i, kBytesAhead);
    const __mmask64 used = ~uint64_t{0} >> (64 - lesser(step, count - i));
    const __m512i bytes = _mm512_maskz_loadu_epi8(used, from + i);
    __m512i mapped{};
    AF_UNROLL
    for (int n = 0; n < N; ++n) {
      const __m512i low = _mm512_permutex2var_epi8(quarters[n][0], bytes, quarters[n][1]);
      const __m512i high = _mm512_permutex2var_epi8(quarters[n][2], bytes, quarters[n][3]);
      const __m512i own = _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), low, high);
      mapped = n ? _mm512_mask_blend_epi8(kEveryThird << (n + N - i % N) % N, mapped, own) : own;
    }
    _mm512_mask_storeu_epi8(to + i, used, mapped);
  }
}
#endif

}  // namespace

void look_up(const uint16_t* table, const uint16_t* from, uint16_t* to, int64_t count) {
  look_up_portable(table, from, to, count);
}

void look_up(const uint8_t* table, const uint8_t* from, uint8_t* to, int64_t count) {
#ifdef __x86_64__
  const cpu::Isa isa = cpu::active_isa();
  if (isa == cpu::Isa::kAvx512Vbmi) return look_up_vbmi<1>(&table, from, to, count);
  if (isa >= cpu::Isa::kAvx2) return look_up_avx2(table, from, to, count);
#endif
  look_up_portable(table, from, to, count);
}

bool ByteLines::stand_for(const uint8_t* const (&tables)[3]) const {
  const cpu::Isa isa = cpu::active_isa();
  if (isa < cpu::Isa::kAvx2 || isa == cpu::Isa::kAvx512Vbmi) return false;
  uint8_t levels[256][3], misses = 0;
  for (int level = 0; level < 256; ++level) memset(levels[level], level, 3);
  apply(levels[0], levels[0], sizeof levels);
  for (int level = 0; level < 256; ++level) {
    for (int c = 0; c < 3; ++c) misses |= levels[level][c] ^ tables[c][level];
  }
  return !misses;
}

void ByteLines::apply([[maybe_unused]] const uint8_t* from, [[maybe_unused]] uint8_t* to,
                      [[maybe_unused]] int64_t count) const {
#ifdef __x86_64__
  follow_lines_avx2(lines_, from, to, count);
#endif
}

bool can_look_up_rgb() { return cpu::active_isa() == cpu::Isa::kAvx512Vbmi; }

void look_up_rgb(const uint8_t* const (&tables)[3], const uint8_t* from, uint8_t* to,
                 int64_t count) {
#ifdef __x86_64__
  if (can_look_up_rgb()) return look_up_vbmi<3>(tables, from, to, count);
#endif
  for (int64_t i = 0; i < count; ++i) to[i] = tables[i % 3][from[i]];
}

}  // namespace augfuse
