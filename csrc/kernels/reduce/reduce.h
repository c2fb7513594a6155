// Measures images for the pixel operations of core/measured_ops.h. Each part of an image's rows is
// tallied by itself, and the tallies are then joined in order, so the result never depends on
// threads. Here a pass's `out.data` is the memory for its tallies.
#pragma once

#include "cpu/kernel.h"
#include "cuda/launch.h"

namespace augfuse {

// Of the finite values of one channel.
struct alignas(8) Summary {
  double sum;
  int count;
  float least, most;

  AF_INLINE static Summary of_nothing() { return {0, 0, __builtin_inff(), -__builtin_inff()}; }
  AF_INLINE void add(const Summary& other) {
    sum += other.sum;
    count += other.count;
    least = lesser(other.least, least);
    most = greater(other.most, most);
  }
};

AF_INLINE bool counts_bins(const PackedPass& pass) {
  return pass.measurement.statistic == Statistic::kEqualizer;
}

// Each tile is then a part, which fills its own table.
AF_INLINE bool is_by_tiles(const PackedPass& pass) {
  return pass.measurement.statistic == Statistic::kTileEqualizers;
}

// Such a histogram is too large to keep for each part, or in a GPU's shared memory. So all parts
// count into the table itself, which joining then rewrites in place.
AF_INLINE bool counts_in_place(const PackedPass& pass) {
  return counts_bins(pass) && pass.measurement.bins.count() > kByteLevels;
}

// A GPU needs many small parts to fill it, and a CPU few.
inline int parts_for(Size size, int pixels_per_part) {
  constexpr int kMostParts = 256;
  const int wanted = divide_up<int64_t>(size.height * size.width, pixels_per_part);
  return lesser(lesser(wanted, kMostParts), size.height);
}

// Whether no byte falls into the bin, even as a float16.
AF_INLINE bool is_between_bytes(int bin, Bins bins) {
  const int last = bins.count() - 1, past = bin * (kByteLevels - 1) % last;
  return past > last / 8 && past < last - last / 8;
}

// The new value of a bin. Pillow and torchvision give each level a whole number of values, which
// brightens the image a little. Finer images than bytes get exact shares, unless they are so small
// that the two rules would give different pictures.
class Equalizer {
 public:
  // How many values there are in all, and in the lowest and highest bins that have any.
  struct Counts {
    int total, at_bottom, at_top, is_finer_than_bytes;

    // `higher` is of the bins that follow.
    AF_INLINE void add(const Counts& higher) {
      if (!higher.total) return;
      at_bottom = total ? at_bottom : higher.at_bottom, at_top = higher.at_top;
      total += higher.total, is_finer_than_bytes |= higher.is_finer_than_bytes;
    }
    AF_INLINE void add(int bin, int count, Bins bins) {
      if (count) add({count, count, count, is_between_bytes(bin, bins)});
    }
  };

  AF_INLINE Equalizer(const Measurement& measurement, const Counts& counts)
      : levels_(measurement.levels),
        last_bin_(measurement.bins.last),
        at_bottom_(measurement.starts_at_black ? counts.at_bottom : 0),
        spread_(counts.total - (at_bottom_ ? at_bottom_ : counts.at_top)) {
    const bool is_exact = at_bottom_ || (counts.is_finer_than_bytes && spread_ >= 32 * kTop);
    if (!is_exact) spread_ = spread_ / kTop * kTop;
  }

  // Bins must come in rising order. `below` counts the values in the lower ones.
  AF_INLINE float value_of(int bin, int below, int count) {
    if (at_bottom_) below += count - at_bottom_;
    if (!spread_) return levels_.black + float(bin) * (levels_.range() * (1.0f / last_bin_));
    while (level_ < kTop && int64_t{below} * 2 * kTop >= int64_t{spread_} * (2 * level_ + 1)) {
      ++level_;
    }
    return levels_.black + float(level_) * (levels_.range() * (1.0f / kTop));
  }

 private:
  static constexpr int kTop = kByteLevels - 1;
  Levels levels_;
  float last_bin_;
  int at_bottom_, spread_, level_ = 0;
};

// The tallies of a pass: for each part and channel, a summary or else a count for each bin.
struct Tallies {
  const PackedPass& pass;

  AF_INLINE int parts() const { return pass.parts; }
  AF_INLINE int first_row(int part) const { return pass.in.size.height * part / parts(); }
  size_t bytes() const {
    if (counts_in_place(pass) || is_by_tiles(pass)) return 0;
    const size_t each = counts_bins(pass) ? kByteLevels * sizeof(int) : sizeof(Summary);
    return each * parts() * pass.in.channels;
  }
  AF_INLINE float* entries(int channel) const {
    return pass.measured + int64_t{channel} * pass.measurement.bins.count();
  }
  AF_INLINE Summary* summary(int part, int channel) const {
    return static_cast<Summary*>(pass.out.data) + part * pass.in.channels + channel;
  }
  AF_INLINE int* counts(int part, int channel) const {
    if (counts_in_place(pass)) return reinterpret_cast<int*>(entries(channel));
    const int64_t row = part * pass.in.channels + channel;
    return static_cast<int*>(pass.out.data) + row * kByteLevels;
  }

  AF_INLINE Summary total(int channel) const {
    Summary all = Summary::of_nothing();
    for (int part = 0; part < parts(); ++part) all.add(*summary(part, channel));
    return all;
  }
  AF_INLINE int total(int channel, int bin) const {
    if (counts_in_place(pass)) return counts(0, channel)[bin];
    int all = 0;
    for (int part = 0; part < parts(); ++part) all += counts(part, channel)[bin];
    return all;
  }

  AF_INLINE float mean_grey() const {
    const auto mean = [&](int channel) {
      const Summary all = total(channel);
      return float(quotient(all.sum, double(greater(all.count, 1))));
    };
    if (pass.in.channels == 1 || pass.measurement.weighs_alike) {
      float sum = 0;
      for (int channel = 0; channel < pass.in.channels; ++channel) sum += mean(channel);
      return pass.in.channels == 1 ? sum : quotient(sum, float(pass.in.channels));
    }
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
};

AF_DECLARE_SIMD(void tally_part(const PackedPass& pass, int part))
void join_tallies(const PackedPass& pass);

cuda::Kernel clear_cuda_kernel();
cuda::Kernel tally_cuda_kernel(const PackedPass& pass);
cuda::Kernel join_cuda_kernel();

}  // namespace augfuse
