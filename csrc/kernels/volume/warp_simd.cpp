#include "kernels/volume/fetcher.h"
#include "kernels/volume/plain_tiles.h"
#include "kernels/volume/row_parts.h"
#include "kernels/volume/volume.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// Gives the span each part of the rows in turn, and calls `body` with that row. A few rows go
// through all slices before the next, so that a slanted source stays in the cache.
template <class Body>
AF_INLINE void for_each_span(const PackedPass& pass, const PackedWarp& warp, int top, int bottom,
                             Span& span, Body body) {
  constexpr int kRowsTogether = 16;
  const int height = pass.slices.out_height;
  for (int first = 0; first < height; first += kRowsTogether) {
    for (int z = top / height; z * height < bottom; ++z) {
      const int end = lesser(z * height + lesser(first + kRowsTogether, height), bottom);
      for (span.y = greater(z * height + first, top); span.y < end; ++span.y) {
        for_each_span_of_row(pass.out.size.width, 1, span, [&]() __attribute__((always_inline)) {
          body(Row{warp, float(z), float(span.y - z * height), span.x});
        });
      }
    }
  }
}

template <class T>
AF_INLINE void decode_all(const Words (&bits)[8], Floats (&values)[8]) {
  AF_UNROLL
  for (int i = 0; i < 8; ++i) values[i] = decode_lanes<T>(Ints(bits[i]));
}

template <class T>
void interpolate(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  const PackedWarp warp = record_of<PackedWarp>(pass, tables);
  const Fetcher<T> fetcher(pass, warp);
  const RowCutter cutter(warp, fetcher.takes_pairs());
  Span span;
  Floats* const results = span.planes[0];
  const auto fill_span = [&](const Row& row) __attribute__((always_inline)) {
    const RowParts parts = cutter.cut(row.z, row.y, span);
    Floats pasts[kSpanVectors][3], fetched[kSpanVectors][8];
    const auto note = [&](int v, int axis, Floats past) { pasts[v][axis] = past; };
    const auto inside = [&](int v, const Words(&bits)[8])
                            __attribute__((always_inline)) { decode_all<T>(bits, fetched[v]); };
    const auto near_a_face = [&](int v) {
      const Found found = row.found(v);
      Words bits[8];
      Floats values[8];
      fetcher.fetch(found, bits), decode_all<T>(bits, values);
      results[v] = found.blend(values, warp.fill);
    };
    fetcher.fetch_inside(row, parts.inside, parts.past_inside, note, inside);
    for (int v = 0; v < span.vectors(); ++v) {
      if (parts.is_inside(v)) {
        results[v] = Found::inside(pasts[v]).weighted_sum(fetched[v]);
      } else if (parts.is_beyond(v)) {
        results[v] = splat<Floats>(warp.fill);
      } else {
        near_a_face(v);
      }
    }
    finish(pass, tables, span, pass.out);
  };
  for_each_span(pass, warp, top, bottom, span, fill_span);
}

// Fills vectors `first` to `end` of a span's classes.
template <class T>
class Voter {
 public:
  Voter(const PackedPass& pass, const PackedWarp& warp)
      : fetcher_(pass, warp),
        cutter_(warp, fetcher_.takes_pairs()),
        fill_(splat<Words>(uint32_t(pass.fill_bits))) {}

  void vote(const Row& row, const Span& span, int first, int end, T* winners) const {
    const RowParts parts = cutter_.cut(row.z, row.y, span);
    const auto put = [&](int v, Words winner) __attribute__((always_inline)) {
      store_narrowed(winners + v * kLanes, Ints(winner));
    };
    Floats pasts[kSpanVectors][3];
    const auto note = [&](int v, int axis, Floats past) { pasts[v][axis] = past; };
    const auto inside = [&](int v, const Words(&bits)[8]) __attribute__((always_inline)) {
      put(v, any(Found::differ(bits)) ? at_an_edge(row, v, pasts[v], bits) : bits[0]);
    };
    fetcher_.fetch_inside(row, greater(parts.inside, first), lesser(parts.past_inside, end), note,
                          inside);
    for (int v = first; v < end; ++v) {
      if (!parts.is_inside(v)) put(v, parts.is_beyond(v) ? fill_ : with_care(row, v));
    }
  }

 private:
  // Mostly only two classes meet, and one of them clearly has more than half.
  AF_INLINE Words at_an_edge(const Row& row, int v, const Floats (&pasts)[3],
                             const Words (&bits)[8]) const {
    Words other = {};  // as its difference from the first
    Floats is_first[8];
    AF_UNROLL
    for (int i = 0; i < 8; ++i) {
      other |= bits[i] ^ bits[0];
      is_first[i] = bits[i] == bits[0] ? splat<Floats>(1.0f) : Floats{};
    }
    const Floats lead = Found::inside(pasts).weighted_sum(is_first) - 0.5f;
    Ints is_unclear = magnitude(lead) < 1e-5f;
    AF_UNROLL
    for (int i = 1; i < 8; ++i) is_unclear |= (bits[i] != bits[0]) & ((bits[i] ^ bits[0]) != other);
    return any(is_unclear) ? with_care(row, v) : lead > 0 ? bits[0] : bits[0] ^ other;
  }

  [[gnu::noinline]] Words with_care(const Row& row, int v) const {
    const Found found = row.found(v);
    Words bits[8];
    fetcher_.fetch(found, bits);
    return any(found.is_contested(bits, fill_)) ? found.vote(bits, fill_) : bits[0];
  }

  const Fetcher<T> fetcher_;
  const RowCutter cutter_;
  const Words fill_;
};

// These are wider than a lane.
template <>
class Voter<uint64_t> {
 public:
  Voter(const PackedPass& pass, const PackedWarp&)
      : data_(pass.in.at<uint64_t>(0)), steps_(pass.in, pass.slices), fill_(pass.fill_bits) {}

  void vote(const Row& row, const Span&, int first, int end, uint64_t* winners) const {
    for (int x = first * kLanes; x < end * kLanes; ++x) {
      const auto found = Neighbours<float>::of(row.warp, row.z, row.y, float(row.left + x));
      const uint64_t* from =
          data_ + steps_.to_voxel(found.first[0], found.first[1], found.first[2]);
      uint64_t classes[8];
      AF_UNROLL
      for (int i = 0; i < 8; ++i) classes[i] = from[steps_.to_neighbour(i)];
      winners[x] = found.is_contested(classes, fill_) ? found.vote(classes, fill_) : classes[0];
    }
  }

 private:
  const uint64_t* const data_;
  const VoxelSteps steps_;
  const uint64_t fill_;
};

template <class T>
void vote(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  constexpr int kWidth = PlainTiles<T>::kWidth, kPlain = PlainTiles<T>::Finding::kPlain;
  const PackedWarp warp = record_of<PackedWarp>(pass, tables);
  const Voter<T> voter(pass, warp);
  PlainTiles<T> plain(pass, warp);
  Span span;
  for_each_span(pass, warp, top, bottom, span, [&](const Row& row) {
    const auto* const tiles = plain.along(int(row.z), int(row.y)) + span.x / kWidth;
    T winners[kSpanPixels];
    for (int tile = 0, count = divide_up(span.pixels, kWidth); tile < count;) {
      const int first = tile++;
      if (tiles[first].kind == kPlain) {
        for (int x = 0; x < kWidth; ++x) winners[first * kWidth + x] = tiles[first].value;
        continue;
      }
      while (tile < count && tiles[tile].kind != kPlain) ++tile;
      voter.vote(row, span, first * kWidth / kLanes, lesser(tile * kWidth / kLanes, span.vectors()),
                 winners);
    }
    T* const to = pass.out.at<T>(span.y, span.x);
    if (pass.out.stride_x == 1) return void(memcpy(to, winners, span.pixels * sizeof(T)));
    for (int x = 0; x < span.pixels; ++x) to[x * pass.out.stride_x] = winners[x];
  });
}

}  // namespace

void trilinear_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  with_pixel_type(pass.in.type, [&]<class T>(T) { interpolate<T>(pass, tables, top, bottom); });
}

void vote_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  with_element_size(pass.element_size, [&]<class T>(T) { vote<T>(pass, tables, top, bottom); });
}

}  // namespace augfuse::AUGFUSE_SIMD
