#include "kernels/warp/cubic_sampler.h"

#include "cpu/gather.h"

namespace augfuse::AUGFUSE_SIMD {

CubicSampler::CubicSampler(const Image& image, float slope)
    : mirror_x_(image.stride_x < 0),
      mirror_y_(image.stride_y < 0),
      image_(image.view({mirror_x_ ? Axis{image.size.width - 1, -1} : Axis{},
                         mirror_y_ ? Axis{image.size.height - 1, -1} : Axis{}, image.size})),
      slope_(slope) {}

// Four pixels of C packed bytes are C whole words.
template <int C>
AF_INLINE void CubicSampler::sample_bytes(const Axes& across, const Axes& down, Span& span,
                                          int plane, int v) const {
  const Words offsets = Words(down.first) * uint32_t(image_.stride_y) + Words(across.first) * C;
  const auto* lanes = reinterpret_cast<const uint32_t*>(&offsets);
  Floats rows[C][4];
  AF_UNROLL
  for (int row = 0; row < 4; ++row) {
    const auto* from =
        reinterpret_cast<const char*>(image_.at<uint8_t>(row, 0, span.first_channel + plane));
    Words words[3], unused[2];
    if constexpr (C == 3) gather_two_words(from, from, lanes, words, unused);
    words[C - 1] = gather_word(from + 4 * (C - 1), lanes);
    AF_UNROLL
    for (int c = 0; c < C; ++c) {
      rows[c][row] = across.sum<uint8_t>([&](int tap) __attribute__((always_inline)) {
        return decode_lanes<uint8_t>(
            element_of<uint8_t>(words[(tap * C + c) / 4], (tap * C + c) % 4));
      });
    }
  }
  AF_UNROLL
  for (int c = 0; c < C; ++c)
    span.planes[plane + c][v] = down.sum<uint8_t>([&](int row) { return rows[c][row]; });
}

template <class T>
void CubicSampler::sample_any(const Axes& across, const Axes& down, Span& span, int v) const {
  T taps[kSpanChannels][4][4][kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int y = 0; y < 4; ++y) {
      const T* row =
          image_.at<T>(clamped(down.first[lane] + y, image_.size.height), 0, span.first_channel);
      for (int x = 0; x < 4; ++x) {
        const T* pixel = row + clamped(across.first[lane] + x, image_.size.width) * image_.stride_x;
        for (int c = 0; c < span.channels; ++c) taps[c][y][x][lane] = pixel[c * image_.stride_c];
      }
    }
  }
  for (int c = 0; c < span.channels; ++c) {
    span.planes[c][v] = down.sum<T>(
        [&](int y) { return across.sum<T>([&](int x) { return load_pixels(taps[c][y][x]); }); });
  }
}

void CubicSampler::sample(Span& span) const {
  const auto [height, width] = image_.size;
  const bool has_words = image_.type == DType::kUInt8 &&
                         (image_.is_rgb() || image_.stride_x == 1) && lesser(height, width) >= 4 &&
                         image_.stride_y <= UINT32_MAX / height - 3 * width;
  for (int v = 0; v < span.vectors(); ++v) {
    const Axes across(mirror_x_ ? float(width - 1) - x_[v] : x_[v], width, slope_);
    const Axes down(mirror_y_ ? float(height - 1) - y_[v] : y_[v], height, slope_);
    if (!has_words || any_above(Words(across.first), width - 4, Words(down.first), height - 4)) {
      with_pixel_type(image_.type, [&]<class T>(T) { sample_any<T>(across, down, span, v); });
    } else if (image_.stride_x == 3) {
      sample_bytes<3>(across, down, span, 0, v);
    } else {
      for (int c = 0; c < span.channels; ++c) sample_bytes<1>(across, down, span, c, v);
    }
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
