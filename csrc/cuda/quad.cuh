// Kernels that compute each pixel give a thread a quad: four neighbours in a row, which one wide
// store can write. A block covers a square, which keeps a rotated source in the cache.
#pragma once

#include "cuda/shell.cuh"

namespace augfuse::cuda {

inline constexpr int kQuad = 4;
inline constexpr int kSquareSide = 32;
inline constexpr int kQuadsAcross = kSquareSide / kQuad;
inline constexpr int kRowsPerRound = kBlockThreads / kQuadsAcross;

struct Quad {
  int x, y;
  int pixels;  // that lie inside the output; 0 or less if none does
};

// The part of the output that a block covers, in rounds of one quad for each thread.
struct Square {
  int left, top;
  Size size;
  int halvings = 0;  // of kSquareSide

  AF_INLINE int rows_per_round() const { return kRowsPerRound << halvings; }

  AF_INLINE Quad quad(int first_row, unsigned thread) const {
    const int x = thread * kQuad & ((kSquareSide >> halvings) - 1);
    const int y = first_row + (thread << halvings) / kQuadsAcross;
    return {left + x, top + y, y < size.height ? lesser(size.width - x, +kQuad) : 0};
  }

  // Its size is 0 or less if it lies outside.
  AF_INLINE Square quarter(int index) const {
    constexpr int kHalf = kSquareSide / 2;
    const int x = index % 2 * kHalf, y = index / 2 * kHalf;
    return {
        left + x, top + y, {lesser(size.height - y, +kHalf), lesser(size.width - x, +kHalf)}, 1};
  }
};

struct QuadBody {
  using Shared = NoSharedMemory;
  static constexpr int kRegisters = 64;

  static int64_t blocks(const PackedPass& pass) {
    return int64_t{divide_up(pass.out.size.width, kSquareSide)} *
           divide_up(pass.out.size.height, kSquareSide);
  }

  AF_INLINE static Square square_of(const Block& block) {
    const Size size = read<Size>(&block.pass.out.size);
    const int across = divide_up<unsigned>(size.width, kSquareSide);
    // A side has at most 1,024 squares, so floats divide these exactly, and far more cheaply.
    const int row = static_cast<int>(quotient(float(block.index) + 0.5f, float(across)));
    const int left = (block.index - row * across) * kSquareSide, top = row * kSquareSide;
    return {left,
            top,
            {lesser(size.height - top, +kSquareSide), lesser(size.width - left, +kSquareSide)}};
  }

  template <class Work>
  AF_INLINE static void each_quad(const Block& block, const Square& square, Work work) {
    block.each_thread([&](int thread) {
      Quad quad = square.quad(0, thread);
      if (quad.pixels <= 0) return;
      AF_KEEP_LOOP
      for (; quad.y < square.top + square.size.height; quad.y += square.rows_per_round()) {
        work(block.afresh(), Quad{pinned(quad.x), quad.y, quad.pixels});
      }
    });
  }
};

// A kernel takes C channels at once: all three of an RGB image, or else each by itself.
template <int C>
AF_INLINE int channels_of(const PackedPass& pass) {
  return C == 1 ? pass.in.channels : C;
}

// Sets each value to change(channel, pixel).
template <int C, class Change>
AF_INLINE void each_value(float (&values)[C][kQuad], Change change) {
  AF_UNROLL
  for (int n = 0; n < C * kQuad; ++n) values[n / kQuad][n % kQuad] = change(n / kQuad, n % kQuad);
}

}  // namespace augfuse::cuda
