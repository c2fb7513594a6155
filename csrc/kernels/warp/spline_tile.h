// A spline over one tile of positions, to within 1/32 px, at far less than a logarithm per knot and
// pixel. The knots are split in two. The sum of the far ones is smooth over the tile, so a bicubic
// through 4x4 Chebyshev nodes stands in for it; the near ones are added exactly at every pixel.
// A bound on each knot's interpolation error decides the split, and a bound on rounding decides
// between float32 and float64.
#pragma once

#include "cpu/kernel.h"
#include "cpu/span.h"

namespace augfuse::AUGFUSE_SIMD {

inline constexpr int kTileSide = cpu::kBandRows;

// Rows are padded so that those of a tile fall in different cache sets.
inline constexpr int kStripPitch = kSpanPixels + 16;

// A view of up to kTileSide x kTileSide positions, in rows kStripPitch apart.
struct PositionTile {
  float *x, *y;
  int columns, rows;  // `columns` is a multiple of 16, whatever the instruction set
};

class SplineTiles {
 public:
  explicit SplineTiles(int max_knots) : weights_(max_knots), errors_(max_knots), near_(max_knots) {}

  // Writes where the output pixels from (left, top) on sample the map's input.
  void map_pixels(const PackedMap& map, const Knot<double>* knots, int left, int top,
                  const PositionTile& tile);
  // The same for the positions already in the tile.
  void map_positions(const PackedMap& map, const Knot<double>* knots, const PositionTile& tile);

 private:
  struct NearKnot {
    Knot<double> knot;  // relative to the tile's centre
    float reference;    // its term is weight * s * log2(s / reference), which keeps it small
  };

  template <bool on_grid>
  void map_tile(const PackedMap& map, const Knot<double>* knots, int left, int top,
                const PositionTile& tile);
  // Moves to the tile with these bounds. Returns how many knots are too near for its bicubic.
  int find_near_knots(const PackedMap& map, const Knot<double>* knots, Point low, Point high);
  void approximate(const PackedMap& map);
  AF_INLINE Knot<double> centred(int k) const;
  double split_threshold(int knots, double budget) const;
  template <class V, bool on_grid>
  void evaluate(int left, int top, const PositionTile& tile) const;

  const Knot<double>* knots_ = nullptr;  // those that `weights_` belongs to
  Buffer<double> weights_, errors_;
  Buffer<NearKnot> near_;
  int near_count_;
  Point centre_, scale_;
  Point middle_;  // the centre in the knots' frame, where the tile has this side
  double side_;
  double threshold_;       // a knot with a larger error is near
  double cubic_[2][4][4];  // by coordinate, power of y and power of x, about the centre
  bool far_in_float_, float_is_enough_;
};

}  // namespace augfuse::AUGFUSE_SIMD
