#include "kernels/warp/sampler.h"

#include "cpu/gather.h"
#include "cpu/isa.h"
#include "cpu/shuffles.h"
#include "kernels/warp/byte_window.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// Two by two pixels of C packed channels per lane, read as whole words. The surplus bytes lie after
// the upper pair and before the lower, so always between the two rows.
template <class T, int C>
struct Square {
  static constexpr int kBytes = 2 * C * sizeof(T);
  static constexpr int kWords = divide_up(kBytes, 4);
  static constexpr int kSurplus = 4 * kWords - kBytes;
  Words words[2][kWords];

  AF_INLINE Square(const char* upper, const char* lower, const uint32_t* offsets) {
    lower -= kSurplus;
    AF_UNROLL
    for (int w = 0; w + 1 < kWords; w += 2) {
      gather_two_words(upper + 4 * w, lower + 4 * w, offsets, words[0] + w, words[1] + w);
    }
    if (constexpr int w = kWords - 1; kWords % 2) {
      words[0][w] = gather_word(upper + 4 * w, offsets);
      words[1][w] = gather_word(lower + 4 * w, offsets);
    }
  }

  AF_INLINE Floats tap(int row, int pixel, int channel) const {
    const int byte = row * kSurplus + (pixel * C + channel) * sizeof(T);
    return decode_lanes<T>(element_of<T>(words[row][byte / 4], byte % 4 / sizeof(T)));
  }
};

// Passes values on, and notes whether any was NaN or infinite.
class FiniteWatch {
 public:
  AF_INLINE Floats operator()(Floats values) {
    seen_ |= Ints(values - values);
    return values;
  }
  AF_INLINE bool all_finite() const { return !any(seen_ != 0); }

 private:
  Ints seen_{};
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
#ifdef __AVX512F__
    uses_windows_ = std::is_same_v<T, uint8_t> && !cyclic_ &&
                    cpu::active_isa() == cpu::Isa::kAvx512Vbmi && width >= ByteWindow::kWidth &&
                    height >= ByteWindow::kHeight;
    if (uses_windows_) sample_ = &Sampler::sample_byte_windows;
#endif
  } else if (image_.is_rgb()) {
    sample_ = &Sampler::sample_pairs<T, 3>;
  } else if (image_.is_packed() && image_.channels == 4) {
    sample_ = &Sampler::sample_pairs<T, 4>;
  }
}

bool Sampler::reads_rgb_bytes() const {
  return sample_ == &Sampler::sample_pairs<uint8_t, 3> && !cyclic_;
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
    if (uses_windows_) columns_[v] = across.first, rows_[v] = down.first;
    offsets_[v] = Words(down.first) * bytes_y + Words(across.first) * bytes_x;
    weight_x_[v] = across.weight;
    weight_y_[v] = down.weight;
  }
}

// Calls take(v, values) with C channels, from `channel` on, of each vector. Unless it `guards`
// against them, NaN and infinity also reach the results that give them no weight.
template <class T, int C, bool guards, class Take>
AF_INLINE void Sampler::interpolate(int channel, int vectors, Take take) const {
  const auto* upper = reinterpret_cast<const char*>(image_.at<T>(0, 0, channel));
  const char* lower = upper + image_.stride_y * sizeof(T);
  const int64_t ahead = bytes_ahead_;
  const auto read = [&](int v) __attribute__((always_inline)) {
    const auto* offsets = reinterpret_cast<const uint32_t*>(&offsets_[v]);
    prefetch(upper, offsets[0] + ahead);
    // One line for each vector would leave gaps, where its pixels fill a line or more.
    if (sizeof(T) * C * kLanes >= kCacheLine) prefetch(lower, offsets[kLanes / 2] + ahead);
    return Square<T, C>(upper, lower, offsets);
  };
  const auto mix_and_take = [&](int v, const Square<T, C>& square) __attribute__((always_inline)) {
    Floats values[C];
    AF_UNROLL
    for (int c = 0; c < C; ++c) {
      values[c] = bilinear<T, guards>(square.tap(0, 0, c), square.tap(0, 1, c), square.tap(1, 0, c),
                                      square.tap(1, 1, c), weight_x_[v], weight_y_[v]);
    }
    take(v, values);
  };
  // Reading a vector ahead keeps the loads going during the long chain of arithmetic, if there are
  // the registers for it.
  if constexpr (Square<T, C>::kWords > kLanes / 4) {
    for (int v = 0; v < vectors; ++v) mix_and_take(v, read(v));
  } else {
    Square<T, C> next = read(0);
    for (int v = 0; v < vectors; ++v) {
      const Square<T, C> square = next;
      if (v + 1 < vectors) next = read(v + 1);
      mix_and_take(v, square);
    }
  }
}

void Sampler::store_rgb_bytes(uint8_t* to, int64_t ahead, const Positions& at) const {
  const int whole = at.pixels / kLanes, vectors = divide_up(at.pixels, kLanes);
  const VectorSet bordered = at.bordered;
  const Coverage<Floats>* coverages = at.coverages;
  uint8_t last[3 * kLanes];
  interpolate<uint8_t, 3, true>(
      0, vectors, [=, &last](int v, Floats(&rgb)[3]) __attribute__((always_inline)) {
        Ints levels[3];
        AF_UNROLL
        for (int c = 0; c < 3; ++c) levels[c] = round_to_level<uint8_t>(rgb[c]);
        if (bordered >> v & 1) {
          AF_UNROLL
          for (int c = 0; c < 3; ++c) levels[c] = encode<uint8_t>(coverages[v].blend(rgb[c]));
        }
        prefetch(to + 3 * kLanes * v, ahead);
        store_rgb(v < whole ? to + 3 * kLanes * v : last, levels[0], levels[1], levels[2]);
      });
  if (whole < vectors) memcpy(to + 3 * kLanes * whole, last, 3 * (at.pixels % kLanes));
}

// A pixel's three floats are read and mixed together, in one 128-bit group, which takes far fewer
// loads than gathering each for itself. Returns whether all results are finite.
bool Sampler::sample_float_rgb(Span& span) const {
  // The surplus float lies after the upper pair of pixels and before the lower.
  const auto* upper = reinterpret_cast<const char*>(image_.at<float>(0));
  const char* lower = upper + (image_.stride_y - 1) * sizeof(float);
  const int64_t ahead = bytes_ahead_;
  FiniteWatch watch;
  for (int v = 0, vectors = span.vectors(); v < vectors; ++v) {
    const auto* offsets = reinterpret_cast<const uint32_t*>(&offsets_[v]);
    prefetch(upper, offsets[0] + ahead);
    prefetch(lower, offsets[kLanes / 2] + ahead);
    Floats pixels[4];
    const auto mix_pixels =
        [&]<int part>(std::integral_constant<int, part>) __attribute__((always_inline)) {
          const Floats across = from_each_group<part>(weight_x_[v]);
          const auto row = [&](const char* start) __attribute__((always_inline)) {
            return mix<float, false>(gather_groups(start, offsets + part),
                                     gather_groups(start + 12, offsets + part), across);
          };
          pixels[part] = mix<float, false>(row(upper), without_first_of_each_group(row(lower)),
                                           from_each_group<part>(weight_y_[v]));
        };
    [&]<int... part>(std::integer_sequence<int, part...>) __attribute__((always_inline)) {
      (mix_pixels(std::integral_constant<int, part>{}), ...);
    }(std::make_integer_sequence<int, 4>{});
    transpose_within_groups(pixels);
    AF_UNROLL
    for (int c = 0; c < 3; ++c) span.planes[c][v] = watch(pixels[c]);
  }
  return watch.all_finite();
}

template <class T, int C>
void Sampler::sample_pairs(Span& span) const {
  const int vectors = span.vectors();
  for (int plane = 0; plane < span.channels; plane += C) {
    FiniteWatch watch;
    const auto keep = [&](int v, const Floats(&values)[C]) __attribute__((always_inline)) {
      AF_UNROLL
      for (int c = 0; c < C; ++c)
        span.planes[plane + c][v] = std::is_integral_v<T> ? values[c] : watch(values[c]);
    };
    // NaN and infinity are rare, so a span of floats is guarded against them only on a second try.
    if constexpr (std::is_same_v<T, float> && C == 3) {
      if (sample_float_rgb(span)) continue;
    } else if constexpr (std::is_same_v<T, float>) {
      interpolate<T, C, false>(span.first_channel + plane, vectors, keep);
      if (watch.all_finite()) continue;
    }
    interpolate<T, C, true>(span.first_channel + plane, vectors, keep);
  }
  for (int v = 0; cyclic_ && v < vectors; ++v) {
    const auto [height, width] = image_.size;
    if (any((x_[v] != clamp_or_low(x_[v], 0, width - 1)) |
            (y_[v] != clamp_or_low(y_[v], 0, height - 1)))) {
      sample_vector<T>(span, v);
    }
  }
}

#ifdef __AVX512F__
void Sampler::sample_byte_windows(Span& span) const {
  const int vectors = span.vectors();
  const int64_t stride = image_.stride_y, ahead = bytes_ahead_;
  ByteWindow windows[kSpanVectors];
  for (int v = 0; v < vectors; ++v) {
    if (!windows[v].place(columns_[v], rows_[v], image_.size, stride)) {
      return sample_pairs<uint8_t, 1>(span);
    }
  }
  for (int c = 0; c < span.channels; ++c) {
    const uint8_t* plane = image_.at<uint8_t>(0, 0, span.first_channel + c);
    for (int v = 0; v < vectors; ++v) {
      prefetch(plane, offsets_[v][0] + ahead);
      const Words taps = windows[v].taps(plane, stride);
      const auto tap = [=](int index) __attribute__((always_inline)) {
        return decode_lanes<uint8_t>(element_of<uint8_t>(taps, index));
      };
      span.planes[c][v] =
          bilinear<uint8_t>(tap(0), tap(1), tap(2), tap(3), weight_x_[v], weight_y_[v]);
    }
  }
}
#endif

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
