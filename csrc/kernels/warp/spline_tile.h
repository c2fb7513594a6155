// A spline over one tile of positions, by the rule in `cubic_bound.h`.
#pragma once

#include "cpu/kernel.h"
#include "cpu/span.h"
#include "kernels/warp/cubic_bound.h"

namespace augfuse::AUGFUSE_SIMD {

inline constexpr int kTileSide = cpu::kBandRows;

// Rows are padded so that those of a tile fall in different cache sets.
inline constexpr int kStripPitch = kSpanPixels + 16;

// A view of up to kTileSide x kTileSide positions, in rows kStripPitch apart.
struct PositionTile {
  float *x, *y;
  int columns, rows;  // `columns` is a multiple of 16, whatever the instruction set
};

// A polynomial for each coordinate of the source position, in output pixels from `centre`.
struct Bicubic {
  Point centre;
  double powers[2][4][4];  // by coordinate, power of y and power of x
};

class SplineTiles {
 public:
  explicit SplineTiles(int max_knots)
      : all_(max_knots), near_the_whole_(max_knots), errors_(max_knots), near_(max_knots) {}

  // Writes where the output pixels from (left, top) on sample the map's input.
  void map_pixels(const PackedMap& map, const Knot<double>* knots, int left, int top,
                  const PositionTile& tile);
  // The same for the positions already in the tile.
  void map_positions(const PackedMap& map, const Knot<double>* knots, const PositionTile& tile);

 private:
  struct NearKnot {
    Knot<double> knot;  // relative to the tile's centre
    float reference;    // see `farthest_square`
  };

  struct WeighedKnot {
    Knot<double> knot;
    double weight;  // its length
  };

  // What is left to do for a tile. A quarter takes over the bicubic for the knots that were far
  // from the whole, and what is left of the error allowed.
  struct Task {
    const WeighedKnot* knots;
    int count;
    double budget;
    const Bicubic* inherited = nullptr;
  };

  Task task_for(const PackedMap& map, const Knot<double>* knots);
  template <bool on_grid>
  void map_tile(const PackedMap& map, const Task& task, int left, int top,
                const PositionTile& tile);
  // Moves to the tile with these bounds. Returns how many knots are too near for its bicubic.
  int find_near_knots(const PackedMap& map, const Task& task, Point low, Point high);
  // Makes the bicubic. Near knots are left either to be summed at each pixel, or to the quarters.
  void approximate(const PackedMap& map, const Task& task, bool is_quartered);
  double split_threshold(int knots, double budget) const;
  template <class V, bool on_grid>
  void evaluate(int left, int top, const PositionTile& tile) const;

  const Knot<double>* knots_ = nullptr;  // those that `all_` holds
  Buffer<WeighedKnot> all_, near_the_whole_;
  Buffer<double> errors_;
  Buffer<NearKnot> near_;
  int near_count_;
  Point scale_;
  SquareInKnots square_;
  double threshold_;  // a knot with a larger error is near
  Bicubic cubic_;
  bool float_is_enough_;
};

}  // namespace augfuse::AUGFUSE_SIMD
