#include "cpu/prefetch.h"
#include "cpu/vectors.h"
#include "kernels/warp/picking.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

constexpr int kFill = -1, kBlock = 16, kRowsAhead = 4;

// The input column or row that an output's shows, or kFill. It rounds as the warp kernels do.
template <bool is_column>
int source_of(const PackedPass& pass, const Tables& tables, int index) {
  float at = float(index), cover = 1;
  int extent = 0;
  for (int step = 0; step < pass.maps.count; ++step) {
    const PackedMap& map = tables.maps[pass.maps.first + step];
    extent = is_column ? map.from.width : map.from.height;
    at = confine(map_along(map, tables.knots, is_column, at), extent, map.border, true, cover);
  }
  return cover == 0 ? kFill : nearest_pixel(at, extent);
}

// The columns of one block. If they are bytes within a few times kBlock, as many shuffles pick
// them.
struct Block {
  static constexpr int kMostShuffles = 4;
  static constexpr uint8_t kNone = 0x80;

  int64_t offsets[kBlock], start;
  uint8_t picks[kMostShuffles][kBlock];
  int shuffles;

  void look_for_shuffles(const Image& in) {
    int64_t least = offsets[0], most = least;
    for (const int64_t offset : offsets)
      least = lesser(least, offset), most = greater(most, offset);
    const int64_t needed = (most - least) / kBlock + 1;
    const bool can_shuffle = (in.stride_x == 1 || in.stride_x == -1) && needed <= kMostShuffles &&
                             in.size.width >= needed * kBlock;
    shuffles = can_shuffle ? int(needed) : 0;
    const int64_t last_of_row = in.stride_x > 0 ? in.size.width - 1 : 0;
    start = lesser(least, last_of_row + 1 - needed * kBlock);
    for (int part = 0; part < shuffles; ++part) {
      for (int i = 0; i < kBlock; ++i) {
        const int64_t at = offsets[i] - start;
        picks[part][i] = at / kBlock == part ? uint8_t(at % kBlock) : kNone;
      }
    }
  }

  template <class T>
  AF_INLINE void pick(const T* __restrict from, T* __restrict to) const {
#ifdef __AVX2__
    if (sizeof(T) == 1 && shuffles) {
      __m128i picked = _mm_setzero_si128();
      for (int part = 0; part < shuffles; ++part) {
        picked |= _mm_shuffle_epi8(load<__m128i>(from + start + part * kBlock),
                                   load<__m128i>(picks[part]));
      }
      return store(to, picked);
    }
#endif
    AF_UNROLL
    for (int i = 0; i < kBlock; ++i) to[i] = from[offsets[i]];
  }
};

template <class T>
void pick_as(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  const Image in = pass.in, out = pass.out;
  const int width = out.size.width, whole_blocks = out.stride_x == 1 ? width / kBlock : 0;
  const T fill = static_cast<T>(pass.fill_bits);
  const Buffer<Block> blocks(divide_up(width, kBlock));
  const Buffer<int64_t> filled(width);
  int filled_count = 0;
  for (int x = 0; x < width; ++x) {
    const int column = source_of<true>(pass, tables, x);
    blocks[x / kBlock].offsets[x % kBlock] = greater(column, 0) * in.stride_x;
    if (column == kFill) filled[filled_count++] = x * out.stride_x;
  }
  for (int index = 0; index < whole_blocks; ++index) blocks[index].look_for_shuffles(in);

  for (int y = top, previous = 0; y < bottom; ++y) {
    const int row = source_of<false>(pass, tables, y);
    // Hardware prefetchers lose track where rows are passed over.
    const int64_t ahead =
        (source_of<false>(pass, tables, lesser(y + kRowsAhead, bottom - 1)) - row) * in.stride_y *
        int64_t{sizeof(T)};
    for (int c = 0; c < in.channels; ++c) {
      T* const to = out.at<T>(y, 0, c);
      if (y > top && row == previous && out.stride_x == 1) {
        memcpy(to, to - out.stride_y, width * sizeof(T));
      } else if (row == kFill) {
        for (int x = 0; x < width; ++x) to[x * out.stride_x] = fill;
      } else {
        const T* const from = in.at<T>(row, 0, c);
        for (int index = 0; index < whole_blocks; ++index) {
          prefetch(from + blocks[index].offsets[0], ahead);
          blocks[index].pick(from, to + index * kBlock);
        }
        for (unsigned x = whole_blocks * kBlock; x < unsigned(width); ++x) {
          to[x * out.stride_x] = from[blocks[x / kBlock].offsets[x % kBlock]];
        }
        for (int index = 0; index < filled_count; ++index) to[filled[index]] = fill;
      }
    }
    previous = row;
  }
}

}  // namespace

void pick_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  with_element_size(pass.element_size, [&]<class T>(T) { pick_as<T>(pass, tables, top, bottom); });
}

}  // namespace augfuse::AUGFUSE_SIMD
