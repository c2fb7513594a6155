#include "kernels/reduce/reduce.h"

namespace augfuse {
namespace {

void write_equalizer(const Tallies& tallies, int channel, float* table) {
  int counts[kHistogramBins], at_top = 0;
  for (int bin = 0; bin < kHistogramBins; ++bin) {
    counts[bin] = tallies.total(channel, bin);
    if (counts[bin]) at_top = counts[bin];
  }
  for (int bin = 0, below = 0; bin < kHistogramBins; below += counts[bin++]) {
    table[bin] = tallies.equalized(bin, below, at_top);
  }
}

}  // namespace

void join_tallies(const PackedPass& pass, float* table) {
  const Tallies tallies{pass};
  if (pass.measurement.statistic == Statistic::kMeanGrey) return void(*table = tallies.mean_grey());
  for (int channel = 0; channel < pass.in.channels; ++channel) {
    if (counts_bins(pass)) {
      write_equalizer(tallies, channel, table + channel * kHistogramBins);
    } else {
      const auto [least, slope] = tallies.extremes(channel);
      table[2 * channel] = least, table[2 * channel + 1] = slope;
    }
  }
}

}  // namespace augfuse
