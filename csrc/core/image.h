// Views of pixels. A layout is only a set of strides, counted in elements.
#pragma once

#include "core/dtype.h"

namespace augfuse {

inline constexpr int kMaxSide = 32768;
// Of a resize that is cropped before it is stored, as a thin banner is by the usual recipes.
inline constexpr int kMaxUnstoredSide = 1 << 26;
inline constexpr int kMaxChannels = 32768;

struct alignas(8) Size {
  int height = 0, width = 0;
  bool can_be_stored() const { return height <= kMaxSide && width <= kMaxSide; }
  bool operator==(const Size&) const = default;
};

std::ostream& operator<<(std::ostream& out, Size size);

// Pixel i along one axis of a window is pixel `first + step * i` of what it looks at.
struct Axis {
  int first = 0, step = 1;
  AF_INLINE int operator[](int i) const { return first + step * i; }
  AF_INLINE int index_of(int pixel) const { return (pixel - first) * step; }
  AF_INLINE Axis then(Axis next) const { return {(*this)[next.first], step * next.step}; }
  bool operator==(const Axis&) const = default;
};

// The half-open ranges [left, right) and [top, bottom).
struct Rect {
  int left, top, right, bottom;

  AF_INLINE bool has_row(int y) const { return y >= top && y < bottom; }
  template <class Ints>
  AF_INLINE auto has_column(Ints x) const {
    return (x >= left) & (x < right);
  }
  bool is_empty() const { return left >= right || top >= bottom; }
  Rect within(Size size) const {
    return {greater(left, 0), greater(top, 0), lesser(right, size.width),
            lesser(bottom, size.height)};
  }
};

// A crop, mirrored along each axis whose step is -1.
struct Window {
  Axis x, y;
  Size size;

  Window then(const Window& next) const { return {x.then(next.x), y.then(next.y), next.size}; }
  // The same pixels, from left to right and top to bottom.
  Window unmirrored() const {
    return {{lesser(x[0], x[size.width - 1])}, {lesser(y[0], y[size.height - 1])}, size};
  }
  // Where a rectangle of the image lies in the window, or beyond its edges.
  Rect sees(const Rect& rect) const {
    const int x0 = x.index_of(rect.left), x1 = x.index_of(rect.right - 1);
    const int y0 = y.index_of(rect.top), y1 = y.index_of(rect.bottom - 1);
    return {lesser(x0, x1), lesser(y0, y1), greater(x0, x1) + 1, greater(y0, y1) + 1};
  }
  bool operator==(const Window&) const = default;
};

inline Window whole(Size size) { return {{}, {}, size}; }
inline Window window_on(const Rect& rect) {
  return {{rect.left}, {rect.top}, {rect.bottom - rect.top, rect.right - rect.left}};
}

struct alignas(16) Image {
  void* data = nullptr;
  int64_t stride_y = 0, stride_x = 0, stride_c = 0;
  Size size;
  int channels = 0;
  DType type = DType::kUInt8;

  template <class T>
  AF_INLINE T* at(int y, int x = 0, int channel = 0) const {
    return static_cast<T*>(data) + (y * stride_y + x * stride_x + channel * stride_c);
  }

  // Whether a row is one unbroken run of pixels with their channels side by side.
  AF_INLINE bool is_packed() const {
    return stride_x == channels && (stride_c == 1 || channels == 1);
  }

  // Packed with three channels. A `direction` of -1 asks for the mirrored view of such a row.
  AF_INLINE bool is_rgb(int direction = 1) const {
    return channels == 3 && stride_c == 1 && stride_x == 3 * direction;
  }

  AF_INLINE Image advanced(int64_t elements) const {
    Image moved = *this;
    moved.data = static_cast<char*>(data) + elements * info(type).size;
    return moved;
  }

  AF_INLINE Image view(const Window& window) const {
    Image part = advanced(window.y.first * stride_y + window.x.first * stride_x);
    part.stride_y *= window.y.step;
    part.stride_x *= window.x.step;
    part.size = window.size;
    return part;
  }
};

// One sample: an image, or the frames of a video. A stacked output also has a tile axis.
struct Clip {
  Image first;
  int64_t frames = 1, stride_frame = 0, stride_tile = 0;

  Image frame(int64_t index) const { return first.advanced(index * stride_frame); }
  Clip view(const Window& window) const { return {first.view(window), frames, stride_frame}; }
  // Its one channel, three times over.
  Clip as_rgb() const {
    Clip rgb = *this;
    rgb.first.channels = 3, rgb.first.stride_c = 0;
    return rgb;
  }
  Clip tile(int index) const { return {first.advanced(index * stride_tile), frames, stride_frame}; }
};

}  // namespace augfuse
