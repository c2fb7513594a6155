#include "cpu/span.h"

#include "cpu/extremes.h"
#include "cpu/shuffles.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

template <class T>
AF_INLINE Floats load_ahead(const T* from, int64_t ahead) {
  prefetch(from, ahead);
  return load_pixels(from);
}

template <class T>
AF_INLINE void store_ahead(T* to, int64_t ahead, Floats values) {
  prefetch(to, ahead);
  store_pixels(to, values);
}

// Loads whole vectors where the strides allow it. Returns how many.
template <class T, int direction>
int load_vectors(const Image& image, Span& span) {
  const int vectors = span.pixels / kLanes;
  const int64_t ahead = bytes_ahead<T>(image);
  const int lowest = direction > 0 ? 0 : kLanes - 1;  // the lane at the lowest address
  const auto ordered = [](Floats values) { return direction > 0 ? values : reversed(values); };
  if (image.stride_x == direction) {
    for (int c = 0; c < span.channels; ++c) {
      const T* row = image.at<T>(span.y, span.x, span.first_channel + c);
      for (int v = 0; v < vectors; ++v) {
        span.planes[c][v] = ordered(load_ahead(row + direction * (v * kLanes + lowest), ahead));
      }
    }
    return vectors;
  }
  if (!image.is_rgb(direction)) return 0;
  const T* row = image.at<T>(span.y, span.x);
  for (int v = 0; v < vectors; ++v) {
    const T* from = row + 3 * direction * v * kLanes;
    AF_UNROLL
    for (size_t at = 0; at < 3 * kLanes * sizeof(T); at += kCacheLine) prefetch(from, ahead + at);
    Floats rgb[3];
    load_rgb<direction>(from, rgb);
    AF_UNROLL
    for (int c = 0; c < 3; ++c) span.planes[c][v] = rgb[c];
  }
  return vectors;
}

template <class T>
void load_as(const Image& image, Span& span) {
  const int done =
      image.stride_x < 0 ? load_vectors<T, -1>(image, span) : load_vectors<T, 1>(image, span);
  const int64_t stride = image.stride_x;
  for (int c = 0; c < span.channels; ++c) {
    for (int v = done; v < span.vectors(); ++v) {
      const T* from = image.at<T>(span.y, span.x + v * kLanes, span.first_channel + c);
      const int count = lesser(kLanes, span.pixels - v * kLanes);
      T elements[kLanes] = {};
      for (int lane = 0; lane < count; ++lane) elements[lane] = from[lane * stride];
      span.planes[c][v] = load_pixels(elements);
    }
  }
}

// Stores whole vectors where the strides allow it. Returns how many.
template <class T>
int store_vectors(const Span& span, const Image& image) {
  const int vectors = span.pixels / kLanes;
  const int64_t ahead = bytes_ahead<T>(image);
  if (image.stride_x == 1) {
    for (int c = 0; c < lesser(span.channels, image.channels); ++c) {
      T* row = image.at<T>(span.y, span.x, span.first_channel + c);
      for (int v = 0; v < vectors; ++v) store_ahead(row + v * kLanes, ahead, span.planes[c][v]);
    }
    return vectors;
  }
  if (!image.is_rgb()) return 0;
  T* to = image.at<T>(span.y, span.x);
  for (int v = 0; v < vectors; ++v, to += 3 * kLanes) {
    const Floats red = span.planes[0][v], green = span.planes[1][v], blue = span.planes[2][v];
    if constexpr (sizeof(T) == 1) {
      prefetch(to, ahead);
      store_rgb(to, encode<T>(red), encode<T>(green), encode<T>(blue));
    } else {
      store_ahead(to, ahead, pack_planes<0>(red, green, blue));
      store_ahead(to + kLanes, ahead, pack_planes<1>(red, green, blue));
      store_ahead(to + 2 * kLanes, ahead, pack_planes<2>(red, green, blue));
    }
  }
  return vectors;
}

template <class T>
void store_as(const Span& span, const Image& image) {
  const int done = store_vectors<T>(span, image);
  const int64_t stride = image.stride_x;
  for (int c = 0; c < lesser(span.channels, image.channels); ++c) {
    for (int v = done; v < span.vectors(); ++v) {
      T elements[kLanes];
      store_pixels(elements, span.planes[c][v]);
      T* to = image.at<T>(span.y, span.x + v * kLanes, span.first_channel + c);
      const int count = lesser(kLanes, span.pixels - v * kLanes);
      for (int lane = 0; lane < count; ++lane) to[lane * stride] = elements[lane];
    }
  }
}

// A span as `apply_pixel_ops` wants it.
struct SpanPixels {
  Span& span;

  template <class Op>
  void transform(const Op op, const Place& place) const {
    const int vectors = span.vectors();
    auto& planes = span.planes;
    if constexpr (requires { op.begin(Floats{}, Floats{}, Floats{}); }) {
      decltype(op.begin(Floats{}, Floats{}, Floats{})) halfway[kSpanVectors];
      for (int v = 0; v < vectors; ++v)
        halfway[v] = op.begin(planes[0][v], planes[1][v], planes[2][v]);
      for (int v = 0; v < vectors; ++v)
        op.end(halfway[v], planes[0][v], planes[1][v], planes[2][v]);
    } else if constexpr (Op::kReads & kColour) {
      for (int v = 0; v < vectors; ++v) {
        Floats red = planes[0][v], green = planes[1][v], blue = planes[2][v];
        op(red, green, blue);
        planes[0][v] = red, planes[1][v] = green, planes[2][v] = blue;
      }
    } else {
      int first = 0, end = vectors;
      if constexpr (Op::kReads & kPosition) {
        first = greater(op.rect.left - span.x, 0) / kLanes;
        end = lesser(divide_up(op.rect.right - span.x, kLanes), vectors);
      }
      for (int c = 0; c < span.channels; ++c) {
        Floats* plane = span.planes[c];
        const auto bound = bound_to(op, place.after(c));
        Ints x = lane_numbers() + (span.x + first * kLanes);
        for (int v = first; v < end; ++v, x += kLanes) plane[v] = evaluate<Op>(bound, plane[v], x);
      }
    }
  }

  // The lanes past the last pixel may hold anything, so only the closer look can raise the alarm.
  void transform(const Watch watch, const Place&) const {
    const int vectors = span.vectors();
    Extremes even, odd;
    for (int c = 0; c < span.channels; ++c) {
      const Floats* plane = span.planes[c];
      int v = 0;
      for (; v + 4 <= vectors; v += 4) {
        even.add(plane[v]), odd.add(plane[v + 1]), even.add(plane[v + 2]), odd.add(plane[v + 3]);
      }
      for (; v < vectors; ++v) even.add(plane[v]);
    }
    even.add(odd);
    if (even.suit(watch)) return;
    for (int c = 0; c < span.channels; ++c) {
      for (int x = 0; x < span.pixels; ++x) watch.look_at(span.planes[c][x / kLanes][x % kLanes]);
    }
  }

  // In two loops, since the processor cannot overlap many chains as long as the whole curve.
  void transform(const Gamma gamma, const Place&) const {
    const int vectors = span.vectors();
    for (int c = 0; c < span.channels; ++c) {
      Floats octaves[kSpanVectors], *plane = span.planes[c];
      for (int v = 0; v < vectors; ++v) octaves[v] = gamma.octaves(plane[v]);
      for (int v = 0; v < vectors; ++v) plane[v] = gamma.from_octaves(octaves[v], plane[v]);
    }
  }
};

}  // namespace

void load_span(const Image& image, Span& span) {
  with_pixel_type(image.type, [&]<class T>(T) { load_as<T>(image, span); });
}

void finish(const PackedPass& pass, const Tables& tables, Span& span, const Image& out) {
  apply_pixel_ops({pass, tables, span.y, span.first_channel}, SpanPixels{span});
  with_pixel_type(out.type, [&]<class T>(T) { store_as<T>(span, out); });
}

}  // namespace augfuse::AUGFUSE_SIMD
