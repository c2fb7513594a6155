// Kernels that compute each pixel give a thread a quad: four neighbours in a row, which one wide
// store can write. A block covers a square, which keeps a rotated source in the cache.
#pragma once

#include "core/error.h"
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

// Whether every element of an image lies within 32 bits of its first, which halves the indexing.
inline bool has_small_offsets(const Image& image) {
  return std::abs(image.stride_y) * image.size.height +
             std::abs(image.stride_x) * image.size.width +
             std::abs(image.stride_c) * image.channels <=
         INT32_MAX - 16;
}

// The kernels for larger images take one channel at a time.
inline void require_no_colour(const PackedPass& pass) {
  require(!(pass.reads & kColour),
          "on a GPU, a colour step after a warp or a resize needs an image "
          "of under 2^31 values");
}

// The elements of an image from `channel` on.
template <class T, class Offset>
struct Elements {
  const T* data;
  Offset stride_y, stride_x, stride_c;

  AF_INLINE Elements(const Image& image, int channel)
      : data(image.at<T>(0, 0, channel)),
        stride_y(static_cast<Offset>(image.stride_y)),
        stride_x(static_cast<Offset>(image.stride_x)),
        stride_c(static_cast<Offset>(image.stride_c)) {}

  AF_INLINE const T* at(int y, int x, int channel) const {
    return data + (y * stride_y + x * stride_x + channel * stride_c);
  }
};

// Sets each value to change(channel, pixel).
template <int C, class Change>
AF_INLINE void each_value(float (&values)[C][kQuad], Change change) {
  AF_UNROLL
  for (int n = 0; n < C * kQuad; ++n) values[n / kQuad][n % kQuad] = change(n / kQuad, n % kQuad);
}

// Reads C channels of four columns of a row. Unless they `are_neighbours`, from `x` on, they are
// column(0) to column(3).
template <int C, class Column>
AF_INLINE void read_columns(const Image& in, int y, int x, bool are_neighbours, int channel,
                            float (&values)[C][kQuad], Column column) {
  if constexpr (C == 3) {
    if (are_neighbours && in.type == DType::kUInt8 && in.stride_c == 1 &&
        (in.stride_x == 3 || in.stride_x == -3)) {
      const bool is_mirrored = in.stride_x < 0;
      const Words words(in.at<uint8_t>(y, is_mirrored ? x + kQuad - 1 : x));
      const Bytes<3> bytes(words, words.lead, 3 * kQuad);
      if (is_mirrored) {
        each_value(values, [&](int c, int i) { return bytes[3 * (kQuad - 1 - i) + c]; });
      } else {
        each_value(values, [&](int c, int i) { return bytes[3 * i + c]; });
      }
      return;
    }
  }
  int columns[kQuad];
  AF_UNROLL
  for (int i = 0; i < kQuad; ++i) columns[i] = are_neighbours ? x + i : column(i);
  with_pixel_type(in.type, [&](auto pixel) {
    const auto* row = pinned(in.at<decltype(pixel)>(y, 0, channel));
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      const auto* first = row + pinned(columns[i]) * in.stride_x;
      AF_UNROLL
      for (int c = 0; c < C; ++c) values[c][i] = read_pixel(first + c * in.stride_c);
    }
  });
}

// A short quad repeats its last pixel.
template <int C>
AF_INLINE void read_quad(const Image& in, Quad quad, int channel, float (&values)[C][kQuad]) {
  read_columns(in, quad.y, quad.x, quad.pixels == kQuad, channel, values,
               [&](int i) { return quad.x + lesser(i, quad.pixels - 1); });
}

// N values as elements of T. A value is a float to be rounded to a byte, or an element's own bits.
template <class T, int N, class Value>
AF_INLINE Wide<T, N> as_elements(const Value (&values)[N]) {
  constexpr bool kRounds = std::is_same_v<Value, float>;
#ifdef __CUDA_ARCH__
  if constexpr (kRounds && N == 4) {  // two instructions in all
    uint32_t word = 0;
    AF_UNROLL
    for (int i = 3; i > 0; i -= 2) {
      asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;"
          : "+r"(word)
          : "r"(__float2int_rn(values[i])), "r"(__float2int_rn(values[i - 1])));
    }
    return bit_cast<Wide<T, N>>(word);
  } else
#endif
  {
    Wide<T, N> word;
    AF_UNROLL
    for (int i = 0; i < N; ++i) {
      if constexpr (kRounds) {
        word.elements[i] = static_cast<T>(encode<uint8_t>(values[i]));
      } else {
        word.elements[i] = static_cast<T>(values[i]);
      }
    }
    return word;
  }
}

// Stores C channels from `channel` on, or only the first if the output has no more.
template <class T, int C, class Value>
AF_INLINE void store_quad(const Image& out, Quad quad, int channel, const Value (&bits)[C][kQuad]) {
  constexpr int kPerWord = sizeof(T) > 4 ? 2 : kQuad;
  using Word = Wide<T, kPerWord>;
  const auto write_run = [](T* to, auto element) {
    AF_UNROLL
    for (int first = 0; first < kQuad; first += kPerWord) {
      Value values[kPerWord];
      AF_UNROLL
      for (int i = 0; i < kPerWord; ++i) values[i] = element(first + i);
      write(to + first, as_elements<T>(values));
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
  if (is_full && stride_x == 1 && is_aligned<Word>(first)) {
    if (C > 1 && stride_c % kPerWord == 0) {
      AF_UNROLL
      for (int c = 0; c < C; ++c) write_run(first + c * stride_c, [&](int i) { return bits[c][i]; });
      return;
    }
    // An image of one channel has a stride of 1 between channels.
    if (C == 1 || out.channels == 1) return write_run(first, [&](int i) { return bits[0][i]; });
  }
  AF_UNROLL
  for (int c = 0; c < C; ++c) {
    if (c == 1 && out.channels == 1) break;
    T* const to = first + c * stride_c;
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      if (i < quad.pixels) write(to + i * stride_x, as_elements<T, 1, Value>({bits[c][i]}));
    }
  }
}

// N neighbours in a row, with C channels each, as `apply_pixel_ops` wants them.
template <int C, int N>
struct RegisterPixels {
  float (&values)[C][N];
  int left;

  template <class Op>
  AF_INLINE void transform(const Op op, const Place& place) const {
    if constexpr (!(Op::kReads & kColour)) {
      AF_UNROLL
      for (int c = 0; c < C; ++c) {
        const auto bound = bound_to(op, place.after(c));
        AF_UNROLL
        for (int i = 0; i < N; ++i) values[c][i] = evaluate<Op>(bound, values[c][i], left + i);
      }
    } else if constexpr (C == 3) {
      AF_UNROLL
      for (int i = 0; i < N; ++i) op(values[0][i], values[1][i], values[2][i]);
    }
  }
};

// The output type is a branch, uniform over the block.
template <int C>
AF_INLINE void store_values(const Block& block, Quad quad, int channel,
                            const float (&values)[C][kQuad]) {
  const Image out = read_record(pinned(&block.pass.out));
  int32_t bits[C][kQuad];
  const auto encode_as = [&](auto pixel) {
    AF_UNROLL
    for (int i = 0; i < C * kQuad; ++i) {
      bits[i / kQuad][i % kQuad] = encode<decltype(pixel)>(values[i / kQuad][i % kQuad]);
    }
  };
  if (out.type == DType::kUInt8) return store_quad<uint8_t>(out, quad, channel, values);
  if (out.type == DType::kFloat32) {
    encode_as(float{});
    return store_quad<uint32_t>(out, quad, channel, bits);
  }
  with_pixel_type(out.type, encode_as);
  store_quad<uint16_t>(out, quad, channel, bits);
}

// Applies the pixel operations and stores.
template <int C>
AF_INLINE void finish(const Block& block, Quad quad, int channel, float (&values)[C][kQuad]) {
  apply_pixel_ops({block.pass, block.launch.tables, quad.y, channel},
                  RegisterPixels<C, kQuad>{values, quad.x});
  store_values(block, quad, channel, values);
}

}  // namespace augfuse::cuda
