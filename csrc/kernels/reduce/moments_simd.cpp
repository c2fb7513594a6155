#include "kernels/reduce/moments.h"

#include "cpu/extremes.h"
#include "cpu/span.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// Every instruction set keeps this many running sums, so that all round alike.
constexpr int kSums = 16, kSumVectors = kSums / kLanes;

// Of a few rows of one span. It sums the distances from one of their values, which floats can hold.
// Unless it `looks_at_each`, a value that is not finite spoils the result.
Moments tally_block(const Image& slice, Span& span, int top, int bottom, bool looks_at_each) {
  float* const values = reinterpret_cast<float*>(span.planes[0]);
  const int padded = divide_up(span.pixels, kSums) * kSums;
  Floats sums[kSumVectors] = {}, squares[kSumVectors] = {};
  Extremes extremes[kSumVectors];
  float pivot = 0;
  int count = 0;
  for (span.y = top; span.y < bottom; ++span.y) {
    load_span(slice, span);
    int kept = looks_at_each ? 0 : span.pixels;
    for (int x = 0; looks_at_each && x < span.pixels; ++x) {
      if (is_finite(values[x])) values[kept++] = values[x];
    }
    if (kept == 0) continue;
    pivot = count ? pivot : values[0], count += kept;
    for (int x = kept; x < padded; ++x) values[x] = pivot;
    for (int v = 0; v < padded / kLanes; v += kSumVectors) {
      AF_UNROLL
      for (int i = 0; i < kSumVectors; ++i) {
        const Floats own = span.planes[0][v + i], distance = own - pivot;
        sums[i] += distance, squares[i] += distance * distance, extremes[i].add(own);
      }
    }
  }
  Moments all = Moments::of_nothing();
  for (int i = 0; i < kSums; ++i) {
    const int v = i / kLanes, lane = i % kLanes;
    all.add({0, sums[v][lane], squares[v][lane], extremes[v].least[lane], extremes[v].most[lane]});
  }
  const double shift = double(count) * pivot;
  return {double(count), all.sum + shift, all.squares + (2 * all.sum + shift) * pivot, all.least,
          all.most};
}

}  // namespace

void tally_slice(const PackedPass& pass, int part) {
  constexpr int kRows = 16;
  const Image slice = pass.in.advanced(part * pass.slices.stride);
  Moments all = Moments::of_nothing();
  Span span;
  for (int top = 0; top < slice.size.height; top += kRows) {
    const int bottom = lesser(top + kRows, slice.size.height);
    for_each_span_of_row(slice.size.width, 1, span, [&] {
      const Moments quick = tally_block(slice, span, top, bottom, false);
      all.add(is_finite(float(quick.sum)) ? quick : tally_block(slice, span, top, bottom, true));
    });
  }
  moments_of_slices(pass)[part] = all;
}

}  // namespace augfuse::AUGFUSE_SIMD
