// Kernels that compute each pixel give a thread a quad: four neighbours in a row, which one wide
// store can write. A block covers a square, which keeps a rotated source in the cache.
#pragma once

#include "cuda/shell.cuh"

namespace augfuse::cuda {

inline constexpr int kQuad = 4;
inline constexpr int kSquareSide = 32;
static_assert(kSquareSide * kSquareSide == kQuad * kBlockThreads);

struct Quad {
  int x, y;
  int pixels;  // that lie inside the output; 0 or less if none does
};

struct QuadBody {
  struct Shared {};

  static int64_t blocks(const PackedPass& pass) {
    return int64_t{divide_up(pass.out.size.width, kSquareSide)} *
           divide_up(pass.out.size.height, kSquareSide);
  }

  AF_INLINE static Quad quad_of(const Thread& thread) {
    constexpr int kAcross = kSquareSide / kQuad;
    const Size size = thread.pass.out.size;
    const int squares = divide_up(size.width, kSquareSide);
    const int x = thread.block % squares * kSquareSide + thread.index % kAcross * kQuad;
    const int y = thread.block / squares * kSquareSide + thread.index / kAcross;
    return {x, y, y < size.height ? lesser(size.width - x, +kQuad) : 0};
  }
};

// Stores C channels from `channel` on. `Bits` holds one element of type T.
template <class T, int C, class Bits>
AF_INLINE void store_quad(const Image& out, Quad quad, int channel, const Bits (&bits)[C][kQuad]) {
  constexpr int kPerWord = sizeof(T) > 4 ? 2 : kQuad;
  using Word = Wide<T, kPerWord>;
  const auto write_run = [](T* to, auto element) {
    AF_UNROLL
    for (int first = 0; first < kQuad; first += kPerWord) {
      Word word;
      AF_UNROLL
      for (int i = 0; i < kPerWord; ++i) word.elements[i] = static_cast<T>(element(first + i));
      write(to + first, word);
    }
  };

  T* const first = out.at<T>(quad.y, quad.x, channel);
  const int64_t stride_x = out.stride_x, stride_c = out.stride_c;
  const bool is_full = quad.pixels == kQuad;
  if (C > 1 && is_full && stride_x == C && stride_c == 1 && is_aligned<Word>(first)) {
    AF_UNROLL
    for (int part = 0; part < C; ++part) {
      write_run(first + part * kQuad,
                [&](int i) { return bits[(part * kQuad + i) % C][(part * kQuad + i) / C]; });
    }
    return;
  }
  AF_UNROLL
  for (int c = 0; c < C; ++c) {
    T* const to = first + c * stride_c;
    if (is_full && stride_x == 1 && is_aligned<Word>(to)) {
      write_run(to, [&](int i) { return bits[c][i]; });
      continue;
    }
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      if (i < quad.pixels) write(to + i * stride_x, static_cast<T>(bits[c][i]));
    }
  }
}

// N neighbours in a row, with C channels each, as `apply_pixel_ops` wants them.
template <int C, int N>
struct RegisterPixels {
  float (&values)[C][N];
  int left, row, first_channel;

  AF_INLINE int y() const { return row; }

  template <class Op>
  AF_INLINE void transform(const Op op, const float* table) const {
    AF_UNROLL
    for (int c = 0; c < C; ++c) {
      const auto in_channel = bound_to_channel(op, first_channel + c, table);
      AF_UNROLL
      for (int i = 0; i < N; ++i) values[c][i] = evaluate(in_channel, values[c][i], left + i);
    }
  }
};

// Applies the pixel operations and stores. The output type is a branch, uniform over the block.
template <int C>
AF_INLINE void finish(const Thread& thread, Quad quad, int channel, float (&values)[C][kQuad]) {
  apply_pixel_ops(thread.pass, thread.launch.tables,
                  RegisterPixels<C, kQuad>{values, quad.x, quad.y, channel});
  const Image& out = thread.pass.out;
  int32_t bits[C][kQuad];
  with_pixel_type(out.type, [&](auto pixel) {
    AF_UNROLL
    for (int i = 0; i < C * kQuad; ++i) {
      bits[i / kQuad][i % kQuad] = encode<decltype(pixel)>(values[i / kQuad][i % kQuad]);
    }
  });
  if (out.type == DType::kUInt8) return store_quad<uint8_t>(out, quad, channel, bits);
  if (out.type == DType::kFloat32) return store_quad<uint32_t>(out, quad, channel, bits);
  store_quad<uint16_t>(out, quad, channel, bits);
}

// Body<T, 3> takes RGB in one go, and Body<T, 1> any other count one channel at a time.
template <template <class, int> class Body>
Kernel kernel_by_pixel(const PackedPass& pass) {
  Kernel kernel{};
  with_pixel_type(pass.in.type, [&](auto pixel) {
    using T = decltype(pixel);
    kernel = pass.in.channels == 3 ? kernel_of<Body<T, 3>>() : kernel_of<Body<T, 1>>();
  });
  return kernel;
}

}  // namespace augfuse::cuda
