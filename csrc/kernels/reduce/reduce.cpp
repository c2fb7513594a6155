#include "kernels/reduce/reduce.h"

namespace augfuse {
namespace {

void write_equalizer(const Tallies& tallies, int channel) {
  const int bins = tallies.pass.measurement.bins.count();
  int* const counts = tallies.counts(0, channel);
  for (int part = 1; part < tallies.parts(); ++part) {
    for (int bin = 0; bin < bins; ++bin) counts[bin] += tallies.counts(part, channel)[bin];
  }
  const Measurement& measurement = tallies.pass.measurement;
  Equalizer::Counts all = {};
  for (int bin = 0; bin < bins; ++bin) all.add(bin, counts[bin], measurement.bins);
  Equalizer equalizer(measurement, all);
  float* const entries = tallies.entries(channel);
  for (int bin = 0, below = 0; bin < bins; ++bin) {
    const int count = counts[bin];  // which the entry may replace
    entries[bin] = equalizer.value_of(bin, below, count);
    below += count;
  }
}

}  // namespace

void join_tallies(const PackedPass& pass) {
  const Tallies tallies{pass};
  float* const table = pass.measured;
  if (pass.measurement.statistic == Statistic::kMeanGrey) return void(*table = tallies.mean_grey());
  for (int channel = 0; channel < pass.in.channels; ++channel) {
    if (counts_bins(pass)) {
      write_equalizer(tallies, channel);
    } else {
      const auto [least, slope] = tallies.extremes(channel);
      table[2 * channel] = least, table[2 * channel + 1] = slope;
    }
  }
}

}  // namespace augfuse
