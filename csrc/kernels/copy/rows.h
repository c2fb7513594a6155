// Moving one row of bytes: forwards, mirrored, into planes, or from a repeating value.
#pragma once

#include "core/image.h"
#include "cpu/vectors.h"

namespace augfuse::AUGFUSE_SIMD {

// Reverses the order of the pixels in rows, whatever their size in bytes.
class RowMirror {
 public:
  explicit RowMirror(int pixel_bytes)
      : pixel_(pixel_bytes), step_(kGroup / pixel_bytes * pixel_bytes) {
    // A group's whole pixels are taken from its end, and put at its start.
    for (int i = 0; i < kGroup; ++i) {
      picks_[i] = uint8_t(i < step_ ? kGroup - (i / pixel_ + 1) * pixel_ + i % pixel_ : 0);
    }
  }

  // `from` is the row's lowest address.
  AF_INLINE void operator()(const char* from, char* to, int64_t bytes) const {
    const char* end = from + bytes;
    int64_t done = 0;
#ifdef __AVX2__
    // Each store's last few bytes are wrong, and the next store puts them right.
    const int step = step_;
    const __m256i picks = _mm256_broadcastsi128_si256(load<__m128i>(picks_));
    if (step == kGroup && bytes >= 2 * kGroup) {
      const auto mirror_two = [&](int64_t at) __attribute__((always_inline)) {
        const __m256i groups = _mm256_shuffle_epi8(load<__m256i>(end - at - 2 * kGroup), picks);
        store(to + at, _mm256_permute4x64_epi64(groups, 0x4e));
      };
      for (; done < bytes - 2 * kGroup; done += 2 * kGroup) mirror_two(done);
      return mirror_two(bytes - 2 * kGroup);
    }
    const auto mirror_one = [&](int64_t at) __attribute__((always_inline)) {
      store(to + at,
            _mm_shuffle_epi8(load<__m128i>(end - at - kGroup), _mm256_castsi256_si128(picks)));
    };
    for (; step && done + 3 * step + kGroup <= bytes; done += 4 * step) {
      AF_UNROLL
      for (int i = 0; i < 4; ++i) mirror_one(done + i * step);
    }
    for (; step && done + kGroup <= bytes; done += step) mirror_one(done);
#endif
    switch (pixel_) {
      case 1:
        return by_pixel(end, to, done, bytes, std::integral_constant<int, 1>{});
      case 3:
        return by_pixel(end, to, done, bytes, std::integral_constant<int, 3>{});
      case 4:
        return by_pixel(end, to, done, bytes, std::integral_constant<int, 4>{});
      case 6:
        return by_pixel(end, to, done, bytes, std::integral_constant<int, 6>{});
      case 12:
        return by_pixel(end, to, done, bytes, std::integral_constant<int, 12>{});
      default:
        return by_pixel(end, to, done, bytes, pixel_);
    }
  }

 private:
  static constexpr int kGroup = 16;

  template <class Bytes>
  AF_INLINE static void by_pixel(const char* end, char* to, int64_t done, int64_t bytes,
                                 Bytes pixel) {
    for (; done < bytes; done += pixel) memcpy(to + done, end - done - pixel, pixel);
  }

  int pixel_, step_;
  uint8_t picks_[kGroup];
};

// Fills runs with one element.
class RowFill {
 public:
  RowFill(uint64_t bits, int element_bytes) {
    for (int i = 0; i < int(sizeof pattern_); ++i)
      pattern_[i] = char(bits >> i % element_bytes * 8);
  }

  AF_INLINE void operator()(char* to, int64_t bytes) const {
    constexpr int64_t kStep = sizeof pattern_;
    if (bytes < kStep) return void(memcpy(to, pattern_, bytes));
    const Words pattern = load<Words>(pattern_);
    for (int64_t at = 0; at < bytes - kStep; at += kStep) store(to + at, pattern);
    store(to + bytes - kStep, pattern);
  }

 private:
  char pattern_[sizeof(Words)];
};

// `out` is packed or planar, and holds all of the rectangle.
AF_INLINE void fill_rect(const Image& out, const Rect& rect, const RowFill& fill) {
  const int size = info(out.type).size, packed = int(out.stride_x);
  for (int c = 0; c < out.channels; c += packed) {
    for (int y = rect.top; y < rect.bottom; ++y) {
      const int64_t first = c * out.stride_c + y * out.stride_y + rect.left * packed;
      fill(static_cast<char*>(out.data) + first * size,
           int64_t{rect.right - rect.left} * packed * size);
    }
  }
}

// Compilers turn this into byte shuffles.
AF_INLINE void split_rgb(const uint8_t* __restrict from, uint8_t* __restrict red,
                         uint8_t* __restrict green, uint8_t* __restrict blue, int64_t pixels) {
  for (int64_t x = 0; x < pixels; ++x) {
    red[x] = from[3 * x];
    green[x] = from[3 * x + 1];
    blue[x] = from[3 * x + 2];
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
