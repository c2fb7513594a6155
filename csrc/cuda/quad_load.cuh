// Reads the values of a quad.
#pragma once

#include "core/error.h"
#include "cuda/quad.cuh"

namespace augfuse::cuda {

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

// The first C channels of one pixel.
template <int C>
AF_INLINE void read_one(const Image& in, int y, int x, float (&values)[C]) {
  with_pixel_type(in.type, [&](auto pixel) {
    AF_UNROLL
    for (int c = 0; c < C; ++c) values[c] = read_pixel(in.at<decltype(pixel)>(y, x, c));
  });
}

// A short quad repeats its last pixel.
template <int C>
AF_INLINE void read_quad(const Image& in, Quad quad, int channel, float (&values)[C][kQuad]) {
  read_columns(in, quad.y, quad.x, quad.pixels == kQuad, channel, values,
               [&](int i) { return quad.x + lesser(i, quad.pixels - 1); });
}

}  // namespace augfuse::cuda
