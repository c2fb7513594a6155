// Pixel operations that use a statistic of their image. Before such a pass runs, its input is
// measured, and the result is left in a table for each frame. NaN and infinity do not count.
#pragma once

#include "core/image.h"
#include "core/levels.h"
#include "core/tone_ops.h"

namespace augfuse {

enum class Statistic : uint8_t {
  kMeanGrey,        // one number
  kExtremes,        // for each channel: its least value, and the slope that takes its most to white
  kEqualizer,       // for each channel: the new value of each bin
  kTileEqualizers,  // for each tile: the new lightness of each of 256
  kMoments,         // of a volume's channel: the lines of `MeasuredLine`
};

// An equalised image has this many levels, and so has the histogram of bytes.
inline constexpr int kByteLevels = 256;
inline constexpr int kMostBins = 65536;

// line(x - origin)
struct LineAbout {
  float origin;
  Line line;

  template <class F>
  AF_INLINE F operator()(F x) const {
    return line(x - origin);
  }
};

// One of the lines that a volume's moments give. They lie in the measured table from `first` on.
struct MeasuredLine {
  static constexpr Reads kReads = kValueOnly;
  static constexpr int kNumbers = sizeof(LineAbout) / sizeof(float);
  // A unit runs from the least value to the most, and a standard has a mean of 0 and a spread of 1.
  enum Use { kToUnit, kFromUnit, kToStandard, kFromStandard, kFromStandardWithinRange, kUses };
  int first;

  template <class Place>
  AF_INLINE LineAbout at(const Place& place) const {
    return *reinterpret_cast<const LineAbout*>(place.measured() + first);
  }
};

struct Measurement {
  Statistic statistic = Statistic::kMeanGrey;
  Levels levels = {};
  Bins bins = {};                // for kEqualizer
  bool weighs_alike = false;     // the channels of a mean
  bool starts_at_black = false;  // an equaliser takes its lowest level there, as OpenCV's does
  Size tiles = {};
  float clip_limit = 0;

  size_t table_size(size_t channels) const {
    if (statistic == Statistic::kMeanGrey) return 1;
    if (statistic == Statistic::kMoments) return MeasuredLine::kUses * MeasuredLine::kNumbers;
    if (statistic == Statistic::kTileEqualizers)
      return size_t(tiles.height) * tiles.width * kByteLevels;
    return channels * (statistic == Statistic::kExtremes ? 2 : bins.count());
  }
};

// clamp(factor * x + share * mean + offset, black, white)
struct AboutMean {
  static constexpr Reads kReads = kValueOnly;
  float factor, share, offset;
  Levels levels;

  template <class Place>
  AF_INLINE Line at(const Place& place) const {
    return {factor, share * place.measured()[0] + offset, levels.black, levels.white};
  }
};

// Takes each channel's extremes to black and white.
struct Stretch {
  static constexpr Reads kReads = kChannel;
  Levels levels;

  template <class Place>
  AF_INLINE LineAbout at(const Place& place) const {
    const float* pair = place.measured() + 2 * place.channel;
    return {pair[0], {pair[1], levels.black, levels.black, levels.white}};
  }
};

// Replaces each value by its bin's entry in its channel's table.
struct Equalize {
  static constexpr Reads kReads = kChannel;
  Bins bins;

  struct Bound {
    Bins bins;
    const float* entries;

    template <class F>
    AF_INLINE F operator()(F x) const {
      return x == x ? gather<F>(entries, bins(x)) : x;
    }
  };

  template <class Place>
  AF_INLINE Bound at(const Place& place) const {
    return {bins, place.measured() + int64_t{bins.count()} * place.channel};
  }
};

}  // namespace augfuse
