#include "ops/thin_plate_spline/sampler.h"

#include "cpu/gather.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// Two neighbouring pixels of C packed channels per lane, read as whole words. The surplus bytes lie
// after the pair in the upper row and before it in the lower, so always between the two rows.
template <class T, int C, bool lower_row>
struct Pair {
  static constexpr int kBytes = 2 * C * sizeof(T);
  static constexpr int kWords = divide_up(kBytes, 4);
  static constexpr int kSkipped = lower_row ? 4 * kWords - kBytes : 0;
  Words words[kWords];

  AF_INLINE Pair(const char* row, const uint32_t* offsets) {
    AF_UNROLL
    for (int w = 0; w + 1 < kWords; w += 2) {
      gather_two_words(row - kSkipped + 4 * w, offsets, words[w], words[w + 1]);
    }
    if (kWords % 2) words[kWords - 1] = gather_word(row - kSkipped + 4 * (kWords - 1), offsets);
  }

  AF_INLINE Floats operator()(int pixel, int channel) const {
    const int byte = kSkipped + (pixel * C + channel) * sizeof(T);
    constexpr uint32_t kMask = static_cast<Storage<T>>(~0u);
    return decode_lanes<T>(Ints(words[byte / 4] >> (byte % 4 * 8) & kMask));
  }
};

}  // namespace

Sampler::Sampler(const Image& image, bool nearest, bool cyclic)
    : mirror_x_(image.stride_x < 0),
      mirror_y_(image.stride_y < 0),
      nearest_(nearest),
      cyclic_(cyclic && !nearest) {
  const Size size = image.size;
  image_ = image.view({mirror_x_ ? Axis{size.width - 1, -1} : Axis{},
                       mirror_y_ ? Axis{size.height - 1, -1} : Axis{}, size});
  with_pixel_type(image.type, [&]<class T>(T) { choose_loop<T>(); });
}

template <class T>
void Sampler::choose_loop() {
  const auto [height, width] = image_.size;
  sample_ = &Sampler::sample_strided<T>;
  const bool offsets_fit = image_.stride_y * int64_t{sizeof(T)} <= UINT32_MAX / height;
  if (height < 2 || width < 2 || image_.stride_y < width * image_.stride_x || !offsets_fit) return;
  if (image_.stride_x == 1) {
    sample_ = &Sampler::sample_pairs<T, 1>;
  } else if (image_.is_packed() && image_.channels == 3) {
    sample_ = &Sampler::sample_pairs<T, 3>;
  } else if (image_.is_packed() && image_.channels == 4) {
    sample_ = &Sampler::sample_pairs<T, 4>;
  }
}

Floats Sampler::on_axis(Floats position, int extent, bool mirrored) const {
  if (nearest_) position = convert<Floats>(nearest_pixel(position, extent));
  return mirrored ? float(extent - 1) - position : position;
}

void Sampler::look_ahead(float dx, float dy) {
  const auto pixels = [](float offset, bool mirrored) {
    return static_cast<int>(round_to_even(clamp_or_low(mirrored ? -offset : offset, -256, 256)));
  };
  bytes_ahead_ =
      (pixels(dx, mirror_x_) * image_.stride_x + pixels(dy, mirror_y_) * image_.stride_y) *
      info(image_.type).size;
}

void Sampler::locate(const Floats* x, const Floats* y, int vectors) {
  x_ = x, y_ = y;
  const auto [height, width] = image_.size;
  const int size = info(image_.type).size;
  const uint32_t bytes_x = image_.stride_x * size, bytes_y = image_.stride_y * size;
  for (int v = 0; v < vectors; ++v) {
    Floats at_x = on_axis(x[v], width, mirror_x_), at_y = on_axis(y[v], height, mirror_y_);
    if (cyclic_) {
      at_x = clamp_or_low(at_x, 0, width - 1);
      at_y = clamp_or_low(at_y, 0, height - 1);
    }
    const Taps<Floats> across = adjacent_taps(at_x, width), down = adjacent_taps(at_y, height);
    offsets_[v] = Words(down.first) * bytes_y + Words(across.first) * bytes_x;
    weight_x_[v] = across.weight;
    weight_y_[v] = down.weight;
  }
}

template <class T, int C>
void Sampler::sample_pairs(Span& span) const {
  const int vectors = span.vectors();
  for (int plane = 0; plane < span.channels; plane += C) {
    const auto* upper =
        reinterpret_cast<const char*>(image_.at<T>(0, 0, span.first_channel + plane));
    const char* lower = upper + image_.stride_y * sizeof(T);
    for (int v = 0; v < vectors; ++v) {
      const auto* offsets = reinterpret_cast<const uint32_t*>(&offsets_[v]);
      prefetch(upper, offsets[0] + bytes_ahead_);
      const Pair<T, C, false> top(upper, offsets);
      const Pair<T, C, true> bottom(lower, offsets);
      const Floats weight_x = weight_x_[v], weight_y = weight_y_[v];
      AF_UNROLL
      for (int c = 0; c < C; ++c) {
        span.planes[plane + c][v] =
            bilinear<T>(top(0, c), top(1, c), bottom(0, c), bottom(1, c), weight_x, weight_y);
      }
    }
  }
  for (int v = 0; cyclic_ && v < vectors; ++v) {
    const auto [height, width] = image_.size;
    if (any((x_[v] != clamp_or_low(x_[v], 0, width - 1)) |
            (y_[v] != clamp_or_low(y_[v], 0, height - 1)))) {
      sample_vector<T>(span, v);
    }
  }
}

template <class T>
void Sampler::sample_strided(Span& span) const {
  for (int v = 0; v < span.vectors(); ++v) sample_vector<T>(span, v);
}

// Any strides and any position, one element at a time.
template <class T>
void Sampler::sample_vector(Span& span, int v) const {
  const auto [height, width] = image_.size;
  const Taps<Floats> across = cyclic_taps(on_axis(x_[v], width, mirror_x_), width);
  const Taps<Floats> down = cyclic_taps(on_axis(y_[v], height, mirror_y_), height);
  T taps[kSpanChannels][4][kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const int columns[] = {across.first[lane], across.second[lane]};
    const int rows[] = {down.first[lane], down.second[lane]};
    AF_UNROLL
    for (int tap = 0; tap < 4; ++tap) {
      const T* pixel = image_.at<T>(rows[tap / 2], columns[tap % 2], span.first_channel);
      for (int c = 0; c < span.channels; ++c) taps[c][tap][lane] = pixel[c * image_.stride_c];
    }
  }
  for (int c = 0; c < span.channels; ++c) {
    span.planes[c][v] =
        bilinear<T>(load_pixels(taps[c][0]), load_pixels(taps[c][1]), load_pixels(taps[c][2]),
                    load_pixels(taps[c][3]), across.weight, down.weight);
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
