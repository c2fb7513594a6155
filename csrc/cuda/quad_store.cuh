// Applies the pixel operations to a quad, and stores it.
#pragma once

#include <cmath>

#include "cuda/quad.cuh"

namespace augfuse::cuda {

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
  const auto write_run = [=](T* to, auto element) {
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
      for (int c = 0; c < C; ++c)
        write_run(first + c * stride_c, [&](int i) { return bits[c][i]; });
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
  int count = N;  // the values after so many may be anything

  AF_INLINE void transform(const Watch watch, const Place&) const {
    float least = values[0][0], most = least;
    AF_UNROLL
    for (int n = 1; n < C * N; ++n) {
      least = fminf(least, values[n / N][n % N]), most = fmaxf(most, values[n / N][n % N]);
    }
    if (watch.allows(least, most)) return;
    AF_UNROLL
    for (int n = 0; n < C * N; ++n) {
      if (n % N < count) watch.look_at(values[n / N][n % N]);
    }
  }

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
                  RegisterPixels<C, kQuad>{values, quad.x, quad.pixels});
  store_values(block, quad, channel, values);
}

}  // namespace augfuse::cuda
