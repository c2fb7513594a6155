// A quarter turn is a copy from a view whose strides are swapped, in tiles that stay in the cache.
#include "cpu/prefetch.h"
#include "cpu/shuffles.h"
#include "kernels/copy/copy.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// In bytes. Along an output's column, the input's pixels are neighbours, in either direction.
struct Turn {
  const char* from;
  char* to;
  int64_t from_y, from_x, to_y;
  int rows, columns;
};

template <class Bytes>
AF_INLINE void copy_pixels(const Turn& turn, Rect rect, Bytes pixel) {
  for (int y = rect.top; y < rect.bottom; ++y) {
    const char* from = turn.from + y * turn.from_y + rect.left * turn.from_x;
    char* to = turn.to + y * turn.to_y + rect.left * pixel;
    for (int x = rect.left; x < rect.right; ++x, from += turn.from_x, to += pixel) {
      memcpy(to, from, pixel);
    }
  }
}

template <int count, int half>
constexpr int interleaved(int lane) {
  return half * count / 2 + lane / 2 + lane % 2 * count;
}

// Squares of as many elements a side as fill 16 bytes, which every instruction set can shuffle.
template <class T>
struct ElementSquares {
  static constexpr int kPixel = sizeof(T), kSide = 16 / kPixel;
  using Row = Vector<T, kSide>;

  AF_INLINE static Row read(const char* from) { return load<Row>(from); }
  AF_INLINE static void write(char* to, Row row) { store(to, row); }
  AF_INLINE static void flip(Row (&rows)[kSide]) {
    AF_UNROLL
    for (int round = 1; round < kSide; round *= 2) {
      Row next[kSide];
      AF_UNROLL
      for (int i = 0; i < kSide / 2; ++i) {
        next[2 * i] = shuffle<interleaved<kSide, 0>>(rows[i], rows[i + kSide / 2]);
        next[2 * i + 1] = shuffle<interleaved<kSide, 1>>(rows[i], rows[i + kSide / 2]);
      }
      AF_UNROLL
      for (int i = 0; i < kSide; ++i) rows[i] = next[i];
    }
  }
};

// Squares with a pixel of four bytes in each lane.
struct WordSquares {
  static constexpr int kPixel = 4, kSide = kLanes;
  using Row = Floats;

  AF_INLINE static Row read(const char* from) { return load<Row>(from); }
  AF_INLINE static void write(char* to, Row row) { store(to, row); }
  AF_INLINE static void flip(Row (&rows)[kSide]) { transpose(rows); }
};

struct RgbSquares : WordSquares {
  static constexpr int kPixel = 3;

  AF_INLINE static Row read(const char* from) {
    return Row(load_rgb_words(reinterpret_cast<const uint8_t*>(from)));
  }
  AF_INLINE static void write(char* to, Row row) {
    store_rgb_words(reinterpret_cast<uint8_t*>(to), Ints(row));
  }
};

template <class Squares>
AF_INLINE void copy_square(const Turn& turn, int left, int top) {
  constexpr int kSide = Squares::kSide;
  const bool is_backwards = turn.from_y < 0;
  const int first = top + is_backwards * (kSide - 1);
  const char* from = turn.from + first * turn.from_y + left * turn.from_x;
  typename Squares::Row rows[kSide];
  AF_UNROLL
  for (int i = 0; i < kSide; ++i, from += turn.from_x) rows[i] = Squares::read(from);
  Squares::flip(rows);
  char* to = turn.to + first * turn.to_y + left * Squares::kPixel;
  const int64_t step = is_backwards ? -turn.to_y : turn.to_y;
  AF_UNROLL
  for (int i = 0; i < kSide; ++i, to += step) Squares::write(to, rows[i]);
}

template <class Squares>
void turn_in_squares(const Turn turn) {
  constexpr int kSide = Squares::kSide;
  const int kBand = greater(128 / Squares::kPixel, 32);
  if (lesser(turn.rows, turn.columns) < kSide) {
    return copy_pixels(turn, {0, 0, turn.columns, turn.rows},
                       std::integral_constant<int, Squares::kPixel>{});
  }
  // The last squares step back over pixels that are already right.
  for (int band = 0; band < turn.rows; band += kBand) {
    for (int x = 0; x < turn.columns; x += kSide) {
      // No two of the input's rows share a page's prefetcher, so the next are asked for here.
      const char* const next = turn.from + band * turn.from_y + x * turn.from_x;
      for (int row = kSide; row < 2 * kSide; ++row) {
        for (int y = 0; y <= kBand; y += kCacheLine / Squares::kPixel)
          prefetch(next, row * turn.from_x + y * turn.from_y);
      }
      for (int y = band; y < lesser(band + kBand, turn.rows); y += kSide) {
        copy_square<Squares>(turn, lesser(x, turn.columns - kSide), lesser(y, turn.rows - kSide));
      }
    }
  }
}

// Deeper RGB moves as `wide` bytes at a time, and the next pixel puts the surplus right. That would
// leave the image at the output's last column and the input's last, so those take the exact size.
template <int pixel, int wide>
void turn_rgb(const Turn turn) {
  constexpr int kColumnsAtOnce = 256;
  const std::integral_constant<int, pixel> exact;
  const int last_in_memory = turn.from_y < 0 ? 0 : turn.rows - 1;
  for (int left = 0; left < turn.columns; left += kColumnsAtOnce) {
    const int right = lesser(left + kColumnsAtOnce, turn.columns);
    for (int y = 0; y < turn.rows; ++y) {
      const int quick = y == last_in_memory ? left : right - 1;
      const char* from = turn.from + y * turn.from_y + left * turn.from_x;
      char* to = turn.to + y * turn.to_y + left * pixel;
      AF_UNROLL
      for (int x = left; x < quick; ++x, from += turn.from_x, to += pixel) memcpy(to, from, wide);
      copy_pixels(turn, {quick, y, right, y + 1}, exact);
    }
  }
}

}  // namespace

void turn_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  const Affine<double> map =
      pass.maps.count ? tables.maps[pass.maps.first].affine : Affine<double>{1, 0, 0, 0, 1, 0};
  const Point corner = map({0, double(top)});
  const Image &in = pass.in, &out = pass.out;
  const int size = info(in.type).size, packed = int(out.stride_x), pixel = packed * size;
  for (int c = 0; c < in.channels; c += packed) {
    const int64_t first =
        int(corner.y) * in.stride_y + int(corner.x) * in.stride_x + c * in.stride_c;
    const Turn turn{static_cast<char*>(in.data) + first * size,
                    static_cast<char*>(out.data) + (top * out.stride_y + c * out.stride_c) * size,
                    (int(map.xy) * in.stride_x + int(map.yy) * in.stride_y) * size,
                    (int(map.xx) * in.stride_x + int(map.yx) * in.stride_y) * size,
                    out.stride_y * size,
                    bottom - top,
                    out.size.width};
    if (pixel == 4) {
      turn_in_squares<WordSquares>(turn);
    } else if (pixel == 1 || pixel == 2 || pixel == 8) {
      with_element_size(pixel, [&]<class T>(T) { turn_in_squares<ElementSquares<T>>(turn); });
    } else if (pixel == 3) {
      turn_in_squares<RgbSquares>(turn);
    } else if (pixel == 6 || pixel == 12) {
      (pixel == 6 ? turn_rgb<6, 8> : turn_rgb<12, 16>)(turn);
    } else {
      copy_pixels(turn, {0, 0, turn.columns, turn.rows}, pixel);
    }
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
