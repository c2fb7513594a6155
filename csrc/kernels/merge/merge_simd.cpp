#include "cpu/runs.h"
#include "cpu/span.h"
#include "kernels/merge/merge.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// For any type and strides.
class Merger {
 public:
  Merger(const PackedPass& pass, const Tables& tables)
      : pass_(pass), merging_(pass.merging), weights_(tables.numbers + pass.table) {}

  void fill(Span& span) {
    for (int c = 0; c < span.channels; ++c) memset(sums_[c], 0, sizeof sums_[c]);
    memset(totals_, 0, sizeof totals_);
    const TileAxis &across = merging_.x, &down = merging_.y;
    const int first = across.first_over(span.x), last = across.last_over(span.x + span.pixels - 1);
    for (int row = down.first_over(span.y); row <= down.last_over(span.y); ++row) {
      for (int column = first; column <= last; ++column) add_tile(span, row, column);
    }
    for (int v = 0; v < span.vectors(); ++v) {
      const Floats total =
          merging_.divides ? load<Floats>(totals_ + v * kLanes) : splat<Floats>(1.0f);
      for (int c = 0; c < span.channels; ++c) {
        span.planes[c][v] = load<Floats>(sums_[c] + v * kLanes) / total;
      }
    }
  }

 private:
  void add_tile(const Span& span, int row, int column) {
    const int left = merging_.x.origin(column), begin = greater(left, span.x);
    const int pixels = lesser(left + merging_.x.size, span.x + span.pixels) - begin;
    tile_.x = begin - left, tile_.y = span.y - merging_.y.origin(row), tile_.pixels = pixels;
    tile_.first_channel = span.first_channel, tile_.channels = span.channels;
    load_span(pass_.in.advanced(merging_.offset_of(row, column)), tile_);

    const float of_row = weights_[merging_.x.size + tile_.y];
    const auto add = [](float* to, Floats values) { store(to, load<Floats>(to) + values); };
    for (int at = 0; at < pixels; at += kLanes) {
      // Lanes past the tile have loaded 0, and read the weights that follow those of the columns.
      const Floats weight = lane_numbers() + at < pixels
                                ? Merging::weight(load<Floats>(weights_ + tile_.x + at), of_row)
                                : Floats{};
      add(totals_ + begin - span.x + at, weight);
      for (int c = 0; c < span.channels; ++c) {
        add(sums_[c] + begin - span.x + at, weight * tile_.planes[c][at / kLanes]);
      }
    }
  }

  const PackedPass& pass_;
  const Merging merging_;
  const float* const weights_;
  alignas(Floats) float sums_[kSpanChannels][kSpanPixels + kLanes], totals_[kSpanPixels + kLanes];
  Span tile_;
};

// The first pixel past this one that lies under other tiles.
int next_edge(TileAxis axis, int pixel) {
  const int next = axis.last_over(pixel) + 1;
  return lesser(next < axis.count() ? axis.origin(next) : axis.extent,
                axis.origin(axis.first_over(pixel)) + axis.size);
}

// What a model gives: planes of floats, few of which overlap. The image is cut into cells under the
// same tiles, whose sums then stay in registers.
class PlaneMerger {
 public:
  static bool suits(const PackedPass& pass) {
    const auto most_over = [](TileAxis axis) {
      return int64_t{divide_up(axis.size, axis.step)} + 1;
    };
    return pass.in.type == DType::kFloat32 && pass.in.stride_x == 1 && pass.out.stride_x == 1 &&
           most_over(pass.merging.x) * most_over(pass.merging.y) <= kMostTiles;
  }

  PlaneMerger(const PackedPass& pass, const Tables& tables)
      : pass_(pass), merging_(pass.merging), weights_(tables.numbers + pass.table) {}

  void merge(int top, int bottom, int channel) {
    for (Rect cell{0, top, 0, top}; (cell.top = cell.bottom) < bottom;) {
      cell.bottom = lesser(next_edge(merging_.y, cell.top), lesser(cell.top + kMostRows, bottom));
      for (cell.right = 0; (cell.left = cell.right) < merging_.x.extent;) {
        cell.right = next_edge(merging_.x, cell.left);
        merge_cell(cell, channel);
      }
    }
  }

 private:
  static constexpr int kMostTiles = 25, kMostRows = 32, kRowsAhead = 6;

  void find_tiles(int y, int x, int channel) {
    const TileAxis &across = merging_.x, &down = merging_.y;
    const int first = across.first_over(x), last = across.last_over(x);
    count_ = 0;
    for (int row = down.first_over(y); row <= down.last_over(y); ++row) {
      for (int column = first; column <= last; ++column) {
        const int tile_y = y - down.origin(row), tile_x = x - across.origin(column);
        tiles_[count_++] = {
            pass_.in.at<float>(tile_y, tile_x, channel) + merging_.offset_of(row, column),
            weights_ + tile_x, weights_ + across.size + tile_y};
      }
    }
  }

  // The usual counts of tiles get loops of their own, which unroll.
  void merge_cell(const Rect& cell, int channel) {
    find_tiles(cell.top, cell.left, channel);
    if (count_ == 1) return fill_cell(cell, channel, std::integral_constant<int, 1>{});
    if (count_ == 2) return fill_cell(cell, channel, std::integral_constant<int, 2>{});
    if (count_ == 4) return fill_cell(cell, channel, std::integral_constant<int, 4>{});
    fill_cell(cell, channel, count_);
  }

  template <class Count>
  void fill_cell(const Rect& cell, int channel, Count count) const {
    const int pixels = cell.right - cell.left;
    for (int y = 0; y < cell.bottom - cell.top; ++y) {
      float* to = pass_.out.at<float>(cell.top + y, cell.left, channel);
      if (pixels < kLanes) {
        for (int x = 0; x < pixels; ++x) to[x] = mean<float>(y, x, count);
      } else {
        in_steps(pixels, kLanes, [&](int64_t x) { store(to + x, mean<Floats>(y, x, count)); });
      }
    }
  }

  template <class F, class Count>
  AF_INLINE F mean(int y, int64_t x, Count count) const {
    F sum = {}, total = {};
    for (int i = 0; i < count; ++i) {
      const float* values = tiles_[i].values + y * stride_ + x;
      prefetch(values, kRowsAhead * stride_ * int64_t{sizeof(float)});
      if (count == 1) return load<F>(values);
      const F weight = Merging::weight(load<F>(tiles_[i].of_columns + x), tiles_[i].of_rows[y]);
      sum += weight * load<F>(values), total += weight;
    }
    return merging_.divides ? sum / total : sum;
  }

  const PackedPass& pass_;
  const Merging merging_;
  const float* const weights_;
  const int64_t stride_ = pass_.in.stride_y;
  struct {
    const float *values, *of_columns, *of_rows;  // from the cell's corner
  } tiles_[kMostTiles];
  int count_ = 0;
};

}  // namespace

void merge_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  if (PlaneMerger::suits(pass)) {
    PlaneMerger merger(pass, tables);
    for (int channel = 0; channel < pass.in.channels; ++channel) merger.merge(top, bottom, channel);
    return;
  }
  Merger merger(pass, tables);
  Span span;
  for (span.y = top; span.y < bottom; ++span.y) {
    for_each_span_of_row(pass.out.size.width, pass.in.channels, span, [&] {
      merger.fill(span);
      finish(pass, tables, span, pass.out);
    });
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
