#include "cpu/span.h"
#include "kernels/merge/merge.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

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

}  // namespace

void merge_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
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
