// Measures images for the pixel operations of core/measured_ops.h. Each part of an image's rows is
// tallied by itself, and the tallies are then joined in order, so the result never depends on
// threads. Here a pass's `out.data` is the memory for its tallies.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

// Of one channel.
struct alignas(16) Summary {
  double sum;
  float least, most;  // NaN is passed over

  AF_INLINE static Summary of_nothing() { return {0, __builtin_inff(), -__builtin_inff()}; }
  AF_INLINE void add(const Summary& other) {
    sum += other.sum;
    least = lesser(other.least, least);
    most = greater(other.most, most);
  }
};

AF_INLINE bool counts_bins(const PackedPass& pass) {
  return pass.measurement.statistic == Statistic::kEqualizer;
}

// A GPU needs many small parts to fill it, and a CPU few.
inline int parts_for(Size size, int pixels_per_part) {
  constexpr int kMostParts = 256;
  const int wanted = divide_up(size.height * size.width, pixels_per_part);
  return lesser(lesser(wanted, kMostParts), size.height);
}

// The tallies of a pass: for each part and channel, a summary or else a count for each bin.
struct Tallies {
  const PackedPass& pass;

  AF_INLINE int parts() const { return pass.parts; }
  AF_INLINE int first_row(int part) const { return pass.in.size.height * part / parts(); }
  size_t bytes() const {
    const size_t each = counts_bins(pass) ? kHistogramBins * sizeof(int) : sizeof(Summary);
    return each * parts() * pass.in.channels;
  }
  AF_INLINE Summary* summary(int part, int channel) const {
    return static_cast<Summary*>(pass.out.data) + part * pass.in.channels + channel;
  }
  AF_INLINE int* counts(int part, int channel) const {
    const int64_t row = part * pass.in.channels + channel;
    return static_cast<int*>(pass.out.data) + row * kHistogramBins;
  }

  AF_INLINE Summary total(int channel) const {
    Summary all = Summary::of_nothing();
    for (int part = 0; part < parts(); ++part) all.add(*summary(part, channel));
    return all;
  }
  AF_INLINE int total(int channel, int bin) const {
    int all = 0;
    for (int part = 0; part < parts(); ++part) all += counts(part, channel)[bin];
    return all;
  }

  AF_INLINE float mean_grey() const {
    const double pixels = double(pass.in.size.height) * pass.in.size.width;
    const auto mean = [&](int channel) { return float(quotient(total(channel).sum, pixels)); };
    if (pass.in.channels == 1) return mean(0);
    return grey_of(mean(0), mean(1), mean(2)) + kGreyShortfall * pass.measurement.levels.black;
  }

  // As `Stretch` reads it. A channel of one value keeps it.
  struct Extremes {
    float least, slope;
  };
  AF_INLINE Extremes extremes(int channel) const {
    const auto [black, white] = pass.measurement.levels;
    const Summary all = total(channel);
    if (!(all.most - all.least >= 0x1p-126f)) return {black, 1};
    return {all.least, quotient(white - black, all.most - all.least)};
  }

  // Pillow's and torchvision's rule, from the count of pixels in lower bins and in the top one that
  // has any.
  AF_INLINE float equalized(int bin, int below, int at_top) const {
    const auto [black, white] = pass.measurement.levels;
    const int step = (pass.in.size.height * pass.in.size.width - at_top) / (kHistogramBins - 1);
    const int level = step ? lesser((below + step / 2) / step, kHistogramBins - 1) : bin;
    return black + float(level) * ((white - black) * (1.0f / (kHistogramBins - 1)));
  }
};

AF_DECLARE_SIMD(void tally_part(const PackedPass& pass, int part))
void join_tallies(const PackedPass& pass, float* table);

cuda::Kernel tally_cuda_kernel(const PackedPass& pass);
cuda::Kernel join_cuda_kernel();

}  // namespace augfuse
