// Each output slice is summed along the depth into a plane, and each of its rows down the plane and
// then across. A weight of 0 is passed over, so that a NaN spreads no further than the filter does.
#include "cpu/span.h"
#include "kernels/volume/volume.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

struct Taps {
  int count;
  const float *firsts, *weights;

  Taps(const PackedFilter::Taps& packed, const Tables& tables)
      : count(packed.count),
        firsts(tables.numbers + packed.firsts),
        weights(tables.numbers + packed.weights) {}
  int first(int output) const { return int(firsts[output]); }
  float weight(int output, int tap) const { return weights[output * count + tap]; }
};

// The taps across, as vectors: neighbouring outputs read neighbouring inputs, so each load of the
// row serves a whole vector of them.
class Diagonals {
 public:
  Diagonals(const Taps& taps, int width)
      : vectors_(divide_up(width, kLanes)),
        firsts_(vectors_),
        count_(lay_out(taps, width)),
        weights_(size_t(vectors_) * count_) {
    memset(weights_.data(), 0, sizeof(Floats) * vectors_ * count_);
    for (int x = 0; x < width; ++x) {
      const int v = x / kLanes, lane = x % kLanes, first = taps.first(x) - lane - firsts_[v];
      for (int tap = 0; tap < taps.count; ++tap) {
        weights_[v * count_ + first + tap][lane] = taps.weight(x, tap);
      }
    }
  }

  int margin() const { return count_ + 2 * kLanes; }  // that is read on either side of a row

  AF_INLINE Floats sum(const float* row, int v) const {
    Floats sum = {};
    for (int i = 0; i < count_; ++i) {
      const Floats weight = weights_[v * count_ + i];
      sum += weight != 0 ? weight * load<Floats>(row + firsts_[v] + i) : Floats{};
    }
    return sum;
  }

 private:
  int lay_out(const Taps& taps, int width) {
    int count = 0;
    for (int v = 0; v < vectors_; ++v) {
      int least = INT32_MAX, most = INT32_MIN;
      for (int x = v * kLanes; x < lesser(width, (v + 1) * kLanes); ++x) {
        least = lesser(least, taps.first(x) - x % kLanes);
        most = greater(most, taps.first(x) - x % kLanes);
      }
      firsts_[v] = least, count = greater(count, most - least + taps.count);
    }
    return count;
  }

  const int vectors_;
  Buffer<int> firsts_;
  const int count_;
  Buffer<Floats> weights_;
};

AF_INLINE void add_weighted(Floats* sums, const Floats* values, float weight, int vectors) {
  for (int v = 0; v < vectors; ++v) sums[v] += weight * values[v];
}

void sum_slices(const PackedPass& pass, const Taps& taps, int z, int y, Floats* sums) {
  const int width = pass.in.size.width;
  memset(sums, 0, sizeof(Floats) * divide_up(width, kLanes));
  Span span;
  span.y = y;
  for (int tap = 0; tap < taps.count; ++tap) {
    const float weight = taps.weight(z, tap);
    if (weight == 0) continue;
    const Image slice = pass.in.advanced((taps.first(z) + tap) * pass.slices.stride);
    for_each_span_of_row(width, 1, span, [&] {
      load_span(slice, span);
      add_weighted(sums + span.x / kLanes, span.planes[0], weight, span.vectors());
    });
  }
}

}  // namespace

void separable_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  const PackedFilter& filter = record_of<PackedFilter>(pass, tables);
  const Taps deep(filter.axes[0], tables), down(filter.axes[1], tables);
  const Diagonals across(Taps(filter.axes[2], tables), pass.out.size.width);
  const int height = pass.slices.out_height, vectors = divide_up(pass.in.size.width, kLanes);
  const int margin = divide_up(across.margin(), kLanes);
  const Buffer<Floats> plane(size_t(pass.in.size.height) * vectors), padded(vectors + 2 * margin);
  const Buffer<int> slice_of_row(pass.in.size.height);
  memset(padded.data(), 0, sizeof(Floats) * (vectors + 2 * margin));
  memset(slice_of_row.data(), -1, sizeof(int) * pass.in.size.height);
  Floats* const row = padded.data() + margin;

  Span span;
  for (span.y = top; span.y < bottom; ++span.y) {
    const int z = span.y / height, y = span.y % height;
    memset(row, 0, sizeof(Floats) * vectors);
    for (int tap = 0; tap < down.count; ++tap) {
      if (down.weight(y, tap) == 0) continue;
      const int source = down.first(y) + tap;
      Floats* const sums = plane.data() + size_t(source) * vectors;
      if (slice_of_row[source] != z) sum_slices(pass, deep, z, source, sums);
      slice_of_row[source] = z;
      add_weighted(row, sums, down.weight(y, tap), vectors);
    }
    for_each_span_of_row(pass.out.size.width, 1, span, [&] {
      for (int v = 0; v < span.vectors(); ++v) {
        span.planes[0][v] = across.sum(reinterpret_cast<const float*>(row), span.x / kLanes + v);
      }
      finish(pass, tables, span, pass.out);
    });
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
