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

// What a model gives: planes of floats, few of which overlap. Each row is cut into runs under the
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

  void merge_row(int y, int channel) {
    for (int x = 0, end; x < merging_.x.extent; x = end) {
      end = find_run(y, x, channel);
      float* to = pass_.out.at<float>(y, x, channel);
      const int pixels = end - x;
      for (int i = 0; i < count_; ++i) {
        for (int at = 0; at < pixels; at += kCacheLine / sizeof(float))
          prefetch(tiles_[i].values + at, bytes_ahead<float>(pass_.in));
      }
      if (count_ == 1) {
        memcpy(to, tiles_[0].values, pixels * sizeof(float));
      } else if (pixels < kLanes) {
        for (int at = 0; at < pixels; ++at) to[at] = mean<float>(at);
      } else {
        in_steps(pixels, kLanes, [&](int64_t at) { store(to + at, mean<Floats>(int(at))); });
      }
    }
  }

 private:
  static constexpr int kMostTiles = 25;

  // Notes the tiles over a pixel, and returns the column at which they change.
  int find_run(int y, int x, int channel) {
    const TileAxis &across = merging_.x, &down = merging_.y;
    const int first = across.first_over(x), last = across.last_over(x);
    count_ = 0;
    for (int row = down.first_over(y); row <= down.last_over(y); ++row) {
      for (int column = first; column <= last; ++column) {
        const int tile_y = y - down.origin(row), tile_x = x - across.origin(column);
        tiles_[count_++] = {
            pass_.in.at<float>(tile_y, tile_x, channel) + merging_.offset_of(row, column),
            weights_ + tile_x, weights_[across.size + tile_y]};
      }
    }
    const int next = last + 1 < across.count() ? across.origin(last + 1) : across.extent;
    return lesser(next, across.origin(first) + across.size);
  }

  template <class F>
  AF_INLINE F mean(int at) const {
    F sum = {}, total = {};
    for (int i = 0; i < count_; ++i) {
      const F weight = Merging::weight(load<F>(tiles_[i].of_columns + at), tiles_[i].of_row);
      sum += weight * load<F>(tiles_[i].values + at), total += weight;
    }
    return merging_.divides ? sum / total : sum;
  }

  const PackedPass& pass_;
  const Merging merging_;
  const float* const weights_;
  struct {
    const float *values, *of_columns;
    float of_row;
  } tiles_[kMostTiles];
  int count_ = 0;
};

}  // namespace

void merge_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  if (PlaneMerger::suits(pass)) {
    PlaneMerger merger(pass, tables);
    for (int channel = 0; channel < pass.in.channels; ++channel) {
      for (int y = top; y < bottom; ++y) merger.merge_row(y, channel);
    }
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
