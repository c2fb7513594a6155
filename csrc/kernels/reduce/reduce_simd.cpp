#include "cpu/extremes.h"
#include "cpu/span.h"
#include "kernels/reduce/reduce.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// Every instruction set keeps this many running sums, so that all round alike.
constexpr int kSums = 16, kSumVectors = kSums / kLanes;

class Summarizer {
 public:
  void add(const Floats* values, int pixels) {
    constexpr float kNan = __builtin_nanf("");
    Floats sums[kSumVectors] = {};
    Extremes extremes = extremes_;
    Ints counts = counts_;
    const auto take = [&](int v, Floats value) __attribute__((always_inline)) {
      const Ints counts_in = is_finite(value);
      sums[v] += counts_in ? value : Floats{};
      counts -= counts_in;
      extremes.add(counts_in ? value : splat<Floats>(kNan));
    };
    int v = 0;
    for (; (v + kSumVectors) * kLanes <= pixels; v += kSumVectors) {
      AF_UNROLL
      for (int i = 0; i < kSumVectors; ++i) take(i, values[v + i]);
    }
    AF_UNROLL
    for (int i = 0; i < kSumVectors; ++i) {
      if ((v + i) * kLanes >= pixels) break;
      take(i, lane_numbers() + (v + i) * kLanes < pixels ? values[v + i] : splat<Floats>(kNan));
    }
    extremes_ = extremes, counts_ = counts;
    float lanes[kSums];
    memcpy(lanes, sums, sizeof lanes);
    AF_UNROLL
    for (int i = 0; i < kSums; ++i) totals_[i] += lanes[i];
  }

  Summary summary() const {
    Summary all = Summary::of_nothing();
    for (double total : totals_) all.sum += total;
    for (int i = 0; i < kLanes; ++i)
      all.add({0, counts_[i], extremes_.least[i], extremes_.most[i]});
    return all;
  }

 private:
  Extremes extremes_;
  Ints counts_ = {};
  double totals_[kSums] = {};
};

// Neighbours are often equal, and would wait for each other's store, so they count apart.
class Counter {
 public:
  template <class Bin>
  AF_INLINE void add(const Bin* bins, int64_t stride, int count) {
    int i = 0;
    for (; i + kCopies <= count; i += kCopies, bins += kCopies * stride) {
      AF_UNROLL
      for (int copy = 0; copy < kCopies; ++copy) ++counts_[copy][bins[copy * stride]];
    }
    for (int rest = 0; i + rest < count; ++rest) ++counts_[0][bins[rest * stride]];
  }

  void write(int* counts) const {
    for (int bin = 0; bin < kByteLevels; ++bin) {
      counts[bin] = 0;
      for (const auto& copy : counts_) counts[bin] += copy[bin];
    }
  }

 private:
  static constexpr int kCopies = 4;
  int counts_[kCopies][kByteLevels + kCacheLine / sizeof(int)] = {};
};

// Calls take(channel of the span, its values, pixels) along the rows of a part.
template <class Take>
void for_each_run_of(const Tallies& tallies, int part, int first_channel, Take take) {
  const Image& in = tallies.pass.in;
  Span span;
  span.first_channel = first_channel;
  span.channels = lesser(kSpanChannels, in.channels - first_channel);
  const int bottom = tallies.first_row(part + 1);
  for (span.y = tallies.first_row(part); span.y < bottom; ++span.y) {
    for (span.x = 0; span.x < in.size.width; span.x += kSpanPixels) {
      span.pixels = lesser(kSpanPixels, in.size.width - span.x);
      load_span(in, span);
      for (int c = 0; c < span.channels; ++c) take(c, span.planes[c], span.pixels);
    }
  }
}

void summarize(const Tallies& tallies, int part, int first_channel, int channels) {
  Summarizer each[kSpanChannels];
  for_each_run_of(tallies, part, first_channel,
                  [&](int c, const Floats* values, int pixels) { each[c].add(values, pixels); });
  for (int c = 0; c < channels; ++c) *tallies.summary(part, first_channel + c) = each[c].summary();
}

// Bytes are tallied down the columns as they lie in memory, and sorted into channels only then.
template <int channels>
void summarize_bytes(const Tallies& tallies, int part, int first_channel) {
  constexpr int kSegment = 3 * 1024;  // a whole number of pixels
  const Image& in = tallies.pass.in;
  const int length = in.size.width * channels;
  const int top = tallies.first_row(part), bottom = tallies.first_row(part + 1);
  Summary all[kSpanChannels];
  for (Summary& each : all) each = Summary::of_nothing();
  for (int begin = 0; begin < length; begin += kSegment) {
    const int count = lesser(kSegment, length - begin);
    uint32_t sums[kSegment];
    uint8_t least[kSegment], most[kSegment];
    for (int i = 0; i < count; ++i) sums[i] = 0, least[i] = 255, most[i] = 0;
    for (int y = top; y < bottom; ++y) {
      const uint8_t* __restrict row = in.at<uint8_t>(y, 0, first_channel) + begin;
      if (tallies.pass.measurement.statistic == Statistic::kMeanGrey) {
        for (int i = 0; i < count; ++i) sums[i] += row[i];
      } else {
        for (int i = 0; i < count; ++i)
          least[i] = lesser(least[i], row[i]), most[i] = greater(most[i], row[i]);
      }
    }
    for (int c = 0; c < channels; ++c) {
      uint64_t sum = 0;
      uint8_t low = 255, high = 0;
      for (int i = c; i < count; i += channels)
        sum += sums[i], low = lesser(low, least[i]), high = greater(high, most[i]);
      all[c].add({double(sum), count / channels * (bottom - top), float(low), float(high)});
    }
  }
  for (int c = 0; c < channels; ++c) *tallies.summary(part, first_channel + c) = all[c];
}

void count_in_place(const Tallies& tallies, int part, int first_channel, int channels) {
  const Bins bins = tallies.pass.measurement.bins;
  memset(tallies.counts(part, first_channel), 0, sizeof(int) * channels * bins.count());
  for_each_run_of(tallies, part, first_channel, [&](int c, const Floats* values, int pixels) {
    Ints found[kSpanVectors], weights[kSpanVectors];
    for (int v = 0; v * kLanes < pixels; ++v) {
      found[v] = bins(values[v]), weights[v] = -is_finite(values[v]);
    }
    int* const counts = tallies.counts(part, first_channel + c);
    const auto *bin = reinterpret_cast<int32_t*>(found),
               *weight = reinterpret_cast<int32_t*>(weights);
    for (int x = 0; x < pixels; ++x) counts[bin[x]] += weight[x];
  });
}

void count(const Tallies& tallies, int part, int first_channel, int channels) {
  if (counts_in_place(tallies.pass)) return count_in_place(tallies, part, first_channel, channels);
  const Image& in = tallies.pass.in;
  const Levels levels = tallies.pass.measurement.levels;
  const Bins bins = tallies.pass.measurement.bins;
  Counter each[kSpanChannels];
  if (in.type == DType::kUInt8 && levels.black == 0 && levels.white == 255) {
    for (int y = tallies.first_row(part), bottom = tallies.first_row(part + 1); y < bottom; ++y) {
      for (int c = 0; c < channels; ++c) {
        each[c].add(in.at<uint8_t>(y, 0, first_channel + c), in.stride_x, in.size.width);
      }
    }
  } else {
    for_each_run_of(tallies, part, first_channel, [&](int c, const Floats* values, int pixels) {
      Ints found[kSpanVectors];
      for (int v = 0; v * kLanes < pixels; ++v) found[v] = bins(values[v]);
      each[c].add(reinterpret_cast<const int32_t*>(found), 1, pixels);
    });
  }
  for (int c = 0; c < channels; ++c) each[c].write(tallies.counts(part, first_channel + c));
}

}  // namespace

void tally_part(const PackedPass& pass, int part) {
  const Image& in = pass.in;
  if (!counts_bins(pass) && in.type == DType::kUInt8 && (in.stride_x == 1 || in.is_rgb())) {
    if (in.stride_x == 3) return summarize_bytes<3>({pass}, part, 0);
    for (int c = 0; c < in.channels; ++c) summarize_bytes<1>({pass}, part, c);
    return;
  }
  for (int first = 0; first < pass.in.channels; first += kSpanChannels) {
    const int channels = lesser(kSpanChannels, pass.in.channels - first);
    (counts_bins(pass) ? count : summarize)({pass}, part, first, channels);
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
