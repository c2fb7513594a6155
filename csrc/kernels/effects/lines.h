// Filters that treat all channels alike work on lines: rows as they lie in memory, in which a
// value's neighbours are a whole pixel apart. A line's elements are bytes, or floats for any type.
#pragma once

#include "core/packed_pass.h"
#include "kernels/copy/rows.h"

namespace augfuse::AUGFUSE_SIMD {

// Lines may be read and written this far past their ends.
inline constexpr int kLineSlack = 8 * sizeof(Floats);

template <class E>
class Line : public Buffer<E> {
 public:
  explicit Line(size_t length) : Buffer<E>(length + kLineSlack) {
    memset(this->data(), 0, (length + kLineSlack) * sizeof(E));
  }
};

// Calls body(in, out) for the whole of both if they are packed, and else for each plane.
template <class Body>
void for_each_line_group(Image in, Image out, Body body) {
  const int channels = in.channels;
  if ((in.is_packed() || in.is_rgb(-1)) && out.is_packed()) return body(in, out);
  in.channels = out.channels = 1;
  for (int c = 0; c < channels; ++c)
    body(in.advanced(c * in.stride_c), out.advanced(c * out.stride_c));
}

// The lines around a row, each with a margin of `radius` pixels.
template <class E>
class LineRing {
 public:
  const int step, length;

  LineRing(const Image& in, int radius, int (*edge)(int position, int extent))
      : step(in.channels),
        length(in.size.width * step),
        in_(in),
        radius_(radius),
        pitch_(length + 2 * radius * step + kLineSlack),
        edge_(edge),
        mirror_(step * info(in.type).size),
        lines_(size_t(2 * radius + 1) * pitch_),
        raw_(size_t(length) * info(in.type).size),
        order_(2 * radius + 1) {}

  // Rows must follow one another. change(line, elements) may rework each new line.
  template <class Change>
  void move_to(int y, Change change) {
    const int count = 2 * radius_ + 1;
    for (int row = is_filled_ ? y + radius_ : y - radius_; row <= y + radius_; ++row) {
      E* const line =
          is_filled_ ? order_[0] : &lines_[size_t(row - y + radius_) * pitch_] + radius_ * step;
      read(edge_(row, in_.size.height), line);
      change(line, length);
      add_margins(line);
      memmove(order_.data(), order_.data() + 1, (count - 1) * sizeof(E*));
      order_[count - 1] = line;
    }
    is_filled_ = true;
  }
  void move_to(int y) {
    move_to(y, [](E*, int) {});
  }

  const E* line(int offset) const { return order_[radius_ + offset]; }

 private:
  void read(int y, E* to) {
    with_pixel_type(in_.type, [&]<class T>(T) {
      const T* from = in_.at<T>(y);
      T* const gathered =
          reinterpret_cast<T*>(std::is_same_v<T, E> ? static_cast<void*>(to) : raw_.data());
      if (in_.stride_x == step) {
        memcpy(gathered, from, length * sizeof(T));
      } else if (in_.stride_x == -step) {
        mirror_(reinterpret_cast<const char*>(from - (length - step)),
                reinterpret_cast<char*>(gathered), length * sizeof(T));
      } else {
        for (int x = 0; x < length; ++x) gathered[x] = from[x * in_.stride_x];
      }
      if constexpr (std::is_same_v<E, float> && !std::is_same_v<T, E>) {
        for (int i = 0, end = length; i < end; i += kLanes)
          store(to + i, load_pixels(gathered + i));
      }
    });
  }

  void add_margins(E* line) const {
    const int width = in_.size.width;
    for (int distance = 1; distance <= radius_; ++distance) {
      for (const int x : {-distance, width - 1 + distance}) {
        for (int c = 0; c < step; ++c) line[x * step + c] = line[edge_(x, width) * step + c];
      }
    }
  }

  const Image in_;
  const int radius_, pitch_;
  int (*const edge_)(int, int);
  const RowMirror mirror_;
  Line<E> lines_;
  Line<char> raw_;
  Buffer<E*> order_;
  bool is_filled_ = false;
};

// Stores a line as a row of the output, and may overwrite it.
template <class E>
void store_line(E* line, const Image& out, int y) {
  const int length = out.size.width * out.channels;
  with_pixel_type(out.type, [&]<class T>(T) {
    T* const elements = reinterpret_cast<T*>(line);
    if constexpr (std::is_same_v<E, float> && !std::is_same_v<T, E>) {
      for (int i = 0; i < length; i += kLanes) store_pixels(elements + i, load<Floats>(line + i));
    }
    if (out.stride_x == out.channels)
      return void(memcpy(out.at<T>(y), elements, length * sizeof(T)));
    for (int x = 0; x < length; ++x) *out.at<T>(y, x) = elements[x];
  });
}

// A kernel's own copies, since the shared ones are always inlined.
inline int mirror_edge(int position, int extent) { return mirrored(position, extent); }
inline int repeat_edge(int position, int extent) { return clamped(position, extent); }

}  // namespace augfuse::AUGFUSE_SIMD
