#include "kernels/warp/spline_tile.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

using HalfFloats = Vector<float, kLanes / 2>;

template <class V>
AF_INLINE V load_positions(const float* from) {
  if constexpr (std::is_same_v<V, Floats>) {
    return load<Floats>(from);
  } else {
    return convert<Doubles>(load<HalfFloats>(from));
  }
}

AF_INLINE void store_positions(float* to, Floats values) { store(to, values); }
AF_INLINE void store_positions(float* to, Doubles values) {
  store(to, convert<HalfFloats>(values));
}

AF_INLINE Floats log2_over(Floats square, const Divisor& reference) {
  return log2_ratio(square, reference);
}
AF_INLINE Doubles log2_over(Doubles square, const Divisor& reference) {
  return log2_precise<DoubleBits>(square * (1.0 / reference.value));
}

using Four = Vector<double, 4>;

// Writes the coefficients of the bicubic through `values`, in a variable scaled by `per_pixel`.
// Returns what one unit of relative rounding costs when it is evaluated.
double to_powers(const double* values, Point per_pixel, double (&powers)[4][4]) {
  Four rows[4], along_y[4];
  AF_UNROLL
  for (int row = 0; row < 4; ++row) rows[row] = load<Four>(values + 4 * row);
  AF_UNROLL
  for (int j = 0; j < 4; ++j) along_y[j] = coefficient_of(j, rows);
  const double x = per_pixel.x;
  Four scale{1, x, x * x, x * x * x}, gains{};
  AF_UNROLL
  for (int j = 0; j < 4; ++j, scale *= per_pixel.y) {
    const double nodes[] = {along_y[j][0], along_y[j][1], along_y[j][2], along_y[j][3]};
    const Four row{coefficient_of(0, nodes), coefficient_of(1, nodes), coefficient_of(2, nodes),
                   coefficient_of(3, nodes)};
    store(powers[j], row * scale);
    gains += Four(Vector<uint64_t, 4>(row) << 1 >> 1) * (Four{j ? 8.0 : 3.0, 4, 2, 1} / (1 << j));
  }
  return (gains[0] + gains[1]) + (gains[2] + gains[3]);
}

// The 4x4 nodes of a square, and sums of weighted terms at them, in the precision of V.
template <class V>
struct NodeSums {
  using Real = std::remove_reference_t<decltype(V{}[0])>;
  static constexpr int kStep = sizeof(V) / sizeof(Real), kVectors = 16 / kStep;
  V x[kVectors], y[kVectors];  // from the centre
  V sums[2][kVectors] = {};

  AF_INLINE explicit NodeSums(double side) {
    AF_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      AF_UNROLL
      for (int lane = 0; lane < kStep; ++lane) {
        x[v][lane] = cubic_node((v * kStep + lane) % 4);
        y[v][lane] = cubic_node((v * kStep + lane) / 4);
      }
      x[v] *= Real(side), y[v] *= Real(side);
    }
  }

  template <class Logarithm>
  AF_INLINE void add(const Knot<double>& knot, Logarithm logarithm) {
    AF_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const V dx = x[v] - Real(knot.x), dy = y[v] - Real(knot.y);
      const V square = (dx * dx + Real{kTinySquare}) + dy * dy;
      const V term = square * logarithm(square);
      sums[0][v] += Real(knot.weight_x) * term;
      sums[1][v] += Real(knot.weight_y) * term;
    }
  }
};

void find_bounds(const PositionTile& tile, Point& low, Point& high) {
  const auto extremes = [&](const float* plane, double& least, double& most) {
    Floats lows = load<Floats>(plane), highs = lows;
    for (int row = 0; row < tile.rows; ++row) {
      for (int column = 0; column < tile.columns; column += kLanes) {
        const Floats values = load<Floats>(plane + row * kStripPitch + column);
        lows = lesser(lows, values);
        highs = greater(highs, values);
      }
    }
    least = most = plane[0];
    for (int lane = 0; lane < kLanes; ++lane) {
      least = lesser<double>(least, lows[lane]);
      most = greater<double>(most, highs[lane]);
    }
  };
  extremes(tile.x, low.x, high.x);
  extremes(tile.y, low.y, high.y);
}

}  // namespace

// The largest error that a knot may have and still be left to the cubic.
double SplineTiles::split_threshold(int knots, double budget) const {
  for (double threshold = budget;; threshold /= 2) {
    double total = 0;
    for (int k = 0; k < knots; ++k) total += errors_[k] <= threshold ? errors_[k] : 0;
    if (total <= budget) return threshold;
  }
}

SplineTiles::Task SplineTiles::task_for(const PackedMap& map, const Knot<double>* knots) {
  if (knots_ != knots + map.first_knot) {
    knots_ = knots + map.first_knot;
    for (int k = 0; k < map.knot_count; ++k) all_[k] = {knots_[k], weight_of(knots_[k])};
  }
  return {all_.data(), map.knot_count, cubic_budget(map)};
}

int SplineTiles::find_near_knots(const PackedMap& map, const Task& task, Point low, Point high) {
  const int count = task.count;
  cubic_.centre = {float((low.x + high.x) / 2), float((low.y + high.y) / 2)};
  scale_ = {map.to_knots.xx, map.to_knots.yy};
  square_ = {map, cubic_.centre, {high.x - low.x + 1, high.y - low.y + 1}};
  const SquareInKnots square = square_;
  for (int k = 0; k < count; ++k) {
    errors_[k] = cubic_error(square.centred(task.knots[k].knot), task.knots[k].weight, square.side);
  }
  threshold_ = split_threshold(count, task.budget);
  int near = 0;
  for (int k = 0; k < count; ++k) near += errors_[k] > threshold_;
  return near;
}

void SplineTiles::approximate(const PackedMap& map, const Task& task, bool is_quartered) {
  const int count = task.count;
  const double side = square_.side, threshold = threshold_;
  const Point middle = square_.middle;
  const bool far_in_float = sums_far_knots_in_float(map);
  NodeSums<Floats> quick(side);
  NodeSums<Doubles> exact(side);
  near_count_ = 0;
  double near_terms = 0;
  for (int k = 0; k < count; ++k) {
    const Knot<double> knot = square_.centred(task.knots[k].knot);
    if (errors_[k] > threshold) {
      if (is_quartered) continue;
      const float farthest = farthest_square(knot, side);
      near_[near_count_++] = {knot, farthest};
      near_terms += task.knots[k].weight * farthest;
      // What the reference takes out of the term is a quadratic, which the cubic holds exactly.
      const double offset = log2_precise(double{farthest});
      exact.add(knot, [&](Doubles) { return offset; });
    } else if (far_in_float) {
      quick.add(knot, [](Floats square) { return log2_ratio(square, make_divisor(1)); });
    } else {
      exact.add(knot, [](Doubles square) { return log2_precise<DoubleBits>(square); });
    }
  }

  double values[2][16];
  AF_UNROLL
  for (int v = 0; v < exact.kVectors; ++v) {
    Doubles position[] = {middle.x + exact.x[v], middle.y + exact.y[v]};
    if (const Bicubic* whole = task.inherited) {
      const Doubles x = exact.x[v] / scale_.x + (cubic_.centre.x - whole->centre.x);
      const Doubles y = exact.y[v] / scale_.y + (cubic_.centre.y - whole->centre.y);
      AF_UNROLL
      for (int axis = 0; axis < 2; ++axis) {
        const auto& c = whole->powers[axis];
        const Doubles in_y[] = {cubic(c[0], x), cubic(c[1], x), cubic(c[2], x), cubic(c[3], x)};
        position[axis] = cubic(in_y, y);
      }
    } else {
      map.affine.apply(position[0], position[1]);
    }
    AF_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const float* far = reinterpret_cast<const float*>(quick.sums[axis]) + v * exact.kStep;
      store(&values[axis][v * exact.kStep],
            position[axis] + exact.sums[axis][v] + load_positions<Doubles>(far));
    }
  }
  const Point per_pixel{scale_.x / side, scale_.y / side};
  const double gain = to_powers(values[0], per_pixel, cubic_.powers[0]) +
                      to_powers(values[1], per_pixel, cubic_.powers[1]) +
                      near_rounding_units(float(near_count_)) * near_terms;
  float_is_enough_ = 0x1p-24 * gain <= kRoundingErrorPixels;
}

template <class V, bool on_grid>
void SplineTiles::evaluate(int left, int top, const PositionTile& tile) const {
  using Real = std::remove_reference_t<decltype(V{}[0])>;
  constexpr int kStep = sizeof(V) / sizeof(Real);
  Real powers[2][4][4];
  for (int i = 0; i < 32; ++i) {
    reinterpret_cast<Real*>(powers)[i] = reinterpret_cast<const double*>(cubic_.powers)[i];
  }
  float* const planes[] = {tile.x, tile.y};
  const int rows = tile.rows;

  for (int column = 0; column < tile.columns; column += kStep) {
    V x[kTileSide], y[kTileSide], sums[2][kTileSide];
    const V grid_x = lane_numbers<V>() + Real(left + column - cubic_.centre.x);
    const Real grid_top = Real(top - cubic_.centre.y);
    if (!on_grid || near_count_) {
      for (int row = 0; row < rows; ++row) {
        const int at = row * kStripPitch + column;
        x[row] = on_grid ? grid_x : load_positions<V>(tile.x + at) - Real(cubic_.centre.x);
        y[row] = on_grid ? splat<V>(grid_top + row)
                         : load_positions<V>(tile.y + at) - Real(cubic_.centre.y);
        sums[0][row] = sums[1][row] = V{};
      }
    }

    for (int k = 0; k < near_count_; ++k) {
      const Knot<double>& knot = near_[k].knot;
      const Real knot_x = knot.x, knot_y = knot.y, weight_x = knot.weight_x;
      const Real weight_y = knot.weight_y, scale_x = scale_.x, scale_y = scale_.y;
      const Divisor reference = make_divisor(near_[k].reference);
      for (int row = 0; row < rows; ++row) {
        const V dx = scale_x * (on_grid ? grid_x : x[row]) - knot_x, dy = scale_y * y[row] - knot_y;
        const V square = (dx * dx + Real{kTinySquare}) + dy * dy;
        const V term = square * log2_over(square, reference);
        sums[0][row] += weight_x * term;
        sums[1][row] += weight_y * term;
      }
    }

    for (int axis = 0; axis < 2; ++axis) {
      const auto& c = powers[axis];
      V in_y[4] = {cubic(c[0], grid_x), cubic(c[1], grid_x), cubic(c[2], grid_x),
                   cubic(c[3], grid_x)};
      V row_y = splat<V>(grid_top);
      const bool has_near = near_count_;
      for (int row = 0; row < rows; ++row, row_y += Real{1}) {
        if constexpr (!on_grid) {
          row_y = y[row];
          AF_UNROLL
          for (int j = 0; j < 4; ++j) in_y[j] = cubic(c[j], x[row]);
        }
        V position = cubic(in_y, row_y);
        if (has_near) position += sums[axis][row];
        store_positions(planes[axis] + row * kStripPitch + column, position);
      }
    }
  }
}

template <bool on_grid>
void SplineTiles::map_tile(const PackedMap& map, const Task& task, int left, int top,
                           const PositionTile& tile) {
  Point low{double(left), double(top)}, high{left + tile.columns - 1.0, top + tile.rows - 1.0};
  if (!on_grid) find_bounds(tile, low, high);
  const int near = find_near_knots(map, task, low, high);

  // A quarter has far fewer near knots, which can repay setting up four times.
  constexpr int kHalf = kTileSide / 2;
  if (near > 3 + map.knot_count / 32 && greater(tile.columns, tile.rows) > kHalf) {
    threshold_ = split_threshold(task.count, task.budget / 4);
    Task rest{near_the_whole_.data(), 0, task.budget};
    for (int k = 0; k < task.count; ++k) {
      if (errors_[k] > threshold_) near_the_whole_[rest.count++] = task.knots[k];
      if (errors_[k] <= threshold_) rest.budget -= errors_[k];
    }
    approximate(map, task, true);
    const Bicubic whole = cubic_;
    rest.inherited = &whole;
    for (int row = 0; row < tile.rows; row += kHalf) {
      for (int column = 0; column < tile.columns; column += kHalf) {
        const int at = row * kStripPitch + column;
        map_tile<on_grid>(map, rest, left + column, top + row,
                          {tile.x + at, tile.y + at, kHalf, lesser(kHalf, tile.rows - row)});
      }
    }
    return;
  }
  approximate(map, task, false);
  if (float_is_enough_) return evaluate<Floats, on_grid>(left, top, tile);
  evaluate<Doubles, on_grid>(left, top, tile);
}

void SplineTiles::map_pixels(const PackedMap& map, const Knot<double>* knots, int left, int top,
                             const PositionTile& tile) {
  map_tile<true>(map, task_for(map, knots), left, top, tile);
}

void SplineTiles::map_positions(const PackedMap& map, const Knot<double>* knots,
                                const PositionTile& tile) {
  map_tile<false>(map, task_for(map, knots), 0, 0, tile);
}

}  // namespace augfuse::AUGFUSE_SIMD
