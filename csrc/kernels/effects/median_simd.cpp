// Medians of keys: bytes, or words for any other type. A small square goes through a sorting
// network, and a large one is searched bit by bit.
#include "kernels/effects/effects.h"
#include "kernels/effects/lines.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

template <class Key>
using Keys = Vector<Key, sizeof(Floats) / sizeof(Key)>;

template <class V>
AF_INLINE void order(V& low, V& high) {
  const V least = lesser(low, high);
  high = greater(low, high), low = least;
}

template <class V, int N>
AF_INLINE void sort(V (&values)[N]) {
  static_assert(N == 3 || N == 5);
  constexpr int kOfThree[][2] = {{0, 1}, {1, 2}, {0, 1}};
  constexpr int kOfFive[][2] = {{0, 3}, {1, 4}, {0, 2}, {1, 3}, {0, 1},
                                {2, 4}, {1, 2}, {3, 4}, {2, 3}};
  AF_UNROLL
  for (int i = 0; i < (N == 3 ? 3 : 9); ++i) {
    const int* pair = N == 3 ? kOfThree[i] : kOfFive[i];
    order(values[pair[0]], values[pair[1]]);
  }
}

// Of more than half of the values, neither the least nor the most can be the median of all. So
// those two go, and one more comes, until one is left.
template <class V, int N>
AF_INLINE V median_of(V (&values)[N]) {
  AF_UNROLL
  for (int first = 0, end = N / 2 + 2; end <= N; first += 2, ++end) {
    const int pairs = (end - first) / 2;
    AF_UNROLL
    for (int i = 0; i < pairs; ++i) order(values[first + 2 * i], values[first + 2 * i + 1]);
    AF_UNROLL
    for (int i = first + 2; i < end; i += 2) order(values[first], values[i]);
    AF_UNROLL
    for (int i = first + 2; i < end; ++i) {
      if (i % 2 || i + 1 == end) order(values[i], values[first + 1]);
    }
  }
  return values[N - 1];
}

// Once a square's columns and rows are sorted, only a band across it can hold the median.
template <int kSide, class Key>
void by_network(const Key* const* lines, int step, int length, Key* columns, Key* to) {
  using V = Keys<Key>;
  constexpr int kCount = sizeof(V) / sizeof(Key), kHalf = (kSide * kSide + 1) / 2;
  const int padded = length + (kSide - 1) * step, pitch = padded + kCount;
  const Key* own[kSide];
  memcpy(own, lines, sizeof own);
  for (int at = 0; at < padded; at += kCount) {
    V column[kSide];
    AF_UNROLL
    for (int row = 0; row < kSide; ++row) column[row] = load<V>(own[row] + at);
    sort(column);
    AF_UNROLL
    for (int row = 0; row < kSide; ++row) store(columns + row * pitch + at, column[row]);
  }
  for (int at = 0; at < length; at += kCount) {
    V band[kSide == 3 ? 3 : 13];
    int count = 0;
    AF_UNROLL
    for (int y = 0; y < kSide; ++y) {
      V row[kSide];
      AF_UNROLL
      for (int x = 0; x < kSide; ++x) row[x] = load<V>(columns + y * pitch + at + x * step);
      sort(row);
      AF_UNROLL
      for (int x = 0; x < kSide; ++x) {
        if ((x + 1) * (y + 1) <= kHalf && (kSide - x) * (kSide - y) <= kHalf)
          band[count++] = row[x];
      }
    }
    store(to + at, median_of(band));
  }
}

// The median is the greatest key that more than half of the square reach.
template <class Key>
void by_bits(const Key* const* lines, int side, int bits, int step, int length, Key* to) {
  using V = Keys<Key>;
  constexpr int kCount = sizeof(V) / sizeof(Key), kBlock = 4;
  for (int at = 0; at < length; at += kBlock * kCount) {
    V medians[kBlock] = {};
    for (int bit = bits - 1; bit >= 0; --bit) {
      const Key trial_bit = Key{1} << bit, half = side * side / 2;
      V trials[kBlock], reaching[kBlock] = {};
      AF_UNROLL
      for (int v = 0; v < kBlock; ++v) trials[v] = medians[v] | trial_bit;
      for (int y = 0; y < side; ++y) {
        for (int x = 0; x < side; ++x) {
          const Key* from = lines[y] + at + x * step;
          AF_UNROLL
          for (int v = 0; v < kBlock; ++v)
            reaching[v] -= V(load<V>(from + v * kCount) >= trials[v]);
        }
      }
      AF_UNROLL
      for (int v = 0; v < kBlock; ++v) {
        medians[v] = reaching[v] > half ? trials[v] : medians[v];
      }
    }
    memcpy(to + at, medians, sizeof medians);
  }
}

template <class E, class Key>
void median_as(const Image& in, const Image& out, int radius, int top, int bottom) {
  constexpr bool kHasKeys = std::is_same_v<E, float>;
  const Ranking ranking{in.type};
  LineRing<E> ring(in, radius, repeat_edge);
  const int side = 2 * radius + 1, step = ring.step, length = ring.length;
  const Line<E> result(length);
  const Line<Key> columns(size_t(side) * (length + side * step + kLineSlack));
  Key* const to = reinterpret_cast<Key*>(result.data());
  for (int y = top; y < bottom; ++y) {
    ring.move_to(y, [&](E* line, int count) {
      for (int i = 0; kHasKeys && i < count; i += kLanes)
        store(line + i, ranking.key_of(load<Floats>(line + i)));
    });
    const Key* lines[2 * kMostByteRadius + 1];
    for (int i = 0; i < side; ++i) {
      lines[i] = reinterpret_cast<const Key*>(ring.line(i - radius)) - radius * step;
    }
    if (side > 5) {
      by_bits(lines, side, ranking.bits(), step, length, to);
    } else {
      (side == 3 ? by_network<3, Key> : by_network<5, Key>)(lines, step, length, columns.data(),
                                                            to);
    }
    for (int i = 0; kHasKeys && i < length; i += kLanes)
      store(to + i, ranking.value_of<Floats>(load<Words>(to + i)));
    store_line(result.data(), out, y);
  }
}

}  // namespace

void median_rows(const PackedPass& pass, const Tables&, int top, int bottom) {
  const bool are_bytes = pass.in.type == DType::kUInt8 && pass.out.type == DType::kUInt8;
  for_each_line_group(pass.in, pass.out, [&](const Image& in, const Image& out) {
    (are_bytes ? median_as<uint8_t, uint8_t>
               : median_as<float, uint32_t>)(in, out, pass.effect.radius, top, bottom);
  });
}

}  // namespace augfuse::AUGFUSE_SIMD
