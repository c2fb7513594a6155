// A spline over the square of pixels that one block covers, by the rule in `cubic_bound.h`: a
// bicubic for the far knots, and the near ones added at every pixel. The threads share the set-up.
#pragma once

#include "cuda/quad.cuh"
#include "kernels/warp/cubic_bound.h"
#include "kernels/warp/spline_fit.h"

namespace augfuse::cuda {

// Lives in shared memory. Its variables run from -1/2 to 1/2 over the square.
class SplineSquare {
 public:
  // For the pass's first map. Returns false if float32 would not do.
  AF_INLINE bool prepare(const Block& block, const Square& square) {
    const PackedMap& map = block.launch.tables.maps[block.pass.maps.first];
    const Task task{
        map, block.launch.tables.knots + map.first_knot, map.knot_count,
        SquareInKnots(map, centre_of(square), {1.0 * square.size.width, 1.0 * square.size.height})};
    block.phase([&](int thread) { weigh_knots(task, thread); });
    block.phase([&](int thread) { rank_knots(task, thread); });
    if (near_count_[0] > kMostNear) return false;
    block.phase(
        [&](int thread) { sum_at_nodes(task, block.launch.float_knots + map.first_knot, thread); });
    block.phase([&](int thread) { add_up_nodes(task, centre_of(square), thread); });
    block.phase([&](int thread) { find_powers(thread); });
    return rounding_[0] <= kRoundingParts;
  }

  // The last resort, for a quarter: sums every knot at every pixel, in float64.
  AF_INLINE void list_positions(const Block& block, const Square& quarter) {
    block.phase([&](int thread) {
      AF_KEEP_LOOP
      for (int pixel = thread; pixel < kListedSide * kListedSide; pixel += kBlockThreads) {
        const PackedMap& map = *pinned(block.launch.tables.maps + block.pass.maps.first);
        double x[] = {1.0 * (quarter.left + pixel % kListedSide)};
        double y[] = {1.0 * (quarter.top + pixel / kListedSide)};
        map_directly(map, block.launch.tables.knots + map.first_knot, map.knot_count, x, y);
        listed_.set(pixel, {{static_cast<float>(x[0]), static_cast<float>(y[0])}});
      }
    });
  }

  AF_INLINE void look_up(Quad quad, float (&x)[kQuad], float (&y)[kQuad]) const {
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      const auto position = listed_[quad.y % kListedSide * kListedSide + quad.x % kListedSide + i];
      x[i] = position.elements[0];
      y[i] = position.elements[1];
    }
  }

  AF_INLINE void map(Quad quad, float (&x)[kQuad], float (&y)[kQuad]) const {
    const Variables variables = variables_[0];
    const float v = (float(quad.y) - variables.centre_y) * variables.per_row;
    float u[kQuad];
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      u[i] = (float(quad.x) - variables.centre_x + float(i)) * variables.per_column;
    }
    evaluate_cubic(0, u, v, x);
    evaluate_cubic(1, u, v, y);
    const int near_count = near_count_[0];
    AF_KEEP_LOOP
    for (int k = 0; k < near_count; ++k) {
      const Knot<float> knot = near_[k];
      const float scale = near_scales_[k];
      AF_UNROLL
      for (int i = 0; i < kQuad; ++i) {
        const float term = radial(scale * u[i] - knot.x, scale * v - knot.y);
        x[i] += knot.weight_x * term;
        y[i] += knot.weight_y * term;
      }
    }
  }

 private:
  static constexpr int kListedSide = kSquareSide / 2;
  static constexpr int kMostNear = 256, kNodes = 16, kGroups = kBlockThreads / kNodes;
  // Errors are counted in whole parts of their budget, so that their sums are exact.
  static constexpr uint32_t kRoundingParts = 1 << 20;
  // The hardware's logarithm is a little coarser than ours.
  static constexpr float kLogarithmUnits = 4;

  struct Task {
    const PackedMap& map;
    const Knot<double>* knots;
    int count;
    SquareInKnots square;
  };
  struct alignas(16) Variables {
    float centre_x, centre_y, per_column, per_row;
  };

  AF_INLINE static Point centre_of(const Square& square) {
    return {square.left + 0.5f * float(square.size.width - 1),
            square.top + 0.5f * float(square.size.height - 1)};
  }

  // Rounds up. Anything over the budget, NaN too, counts as just over it.
  AF_INLINE static uint32_t parts_of(float error, float budget, uint32_t whole) {
    return static_cast<uint32_t>(lesser(quotient(error, budget), 1.0f) * float(whole)) + 1;
  }
  AF_INLINE void add_rounding(float units) {
    rounding_.add_atomically(0, parts_of(0x1p-24f * units, kRoundingErrorPixels, kRoundingParts));
  }
  // As many as let a key hold the sum of all the knots' errors.
  AF_INLINE static uint32_t cubic_parts(const Task& task) {
    return static_cast<uint32_t>(quotient(0.99f * 0x1p32f / kMaxControlPoints, float(task.count))) -
           1;
  }

  AF_INLINE static Knot<float> centred(const Task& task, int k) {
    return task.square.centred(read_record(task.knots + k)).as<float>();
  }

  // A key orders the knots by their error, and no two are equal.
  AF_INLINE void weigh_knots(const Task& task, int thread) {
    AF_KEEP_LOOP
    for (int k = thread; k < task.count; k += kBlockThreads) {
      const Knot<float> knot = centred(task, k);
      const float error = cubic_error(knot, weight_of(knot), float(task.square.side));
      const uint32_t parts = parts_of(error, cubic_budget(task.map), cubic_parts(task));
      keys_.set(k, parts * kMaxControlPoints + k);
      tallies_.set(k, parts * kMaxControlPoints + 1);
    }
    if (thread == 0) rounding_.set(0, 0);
  }

  // Sorts by falling error. A knot is far if its error and all the smaller ones fit the budget.
  AF_INLINE void rank_knots(const Task& task, int thread) {
    AF_KEEP_LOOP
    for (int k = thread; k < task.count; k += kBlockThreads) {
      const uint32_t key = keys_[k];
      uint32_t tally = 0;  // of the smaller keys: their errors, and in the low bits their count
      for (int j = 0; j < task.count; ++j) {
        const uint32_t other = tallies_[j];
        if (keys_[j] < key) tally += other;
      }
      const uint32_t smaller = tally / kMaxControlPoints, budget = cubic_parts(task);
      const int rank = task.count - 1 - tally % kMaxControlPoints;
      order_.set(rank, static_cast<uint16_t>(k));
      const bool is_near = smaller + key / kMaxControlPoints > budget;
      if (is_near ? smaller <= budget : rank == 0) near_count_.set(0, is_near ? rank + 1 : 0);
      if (is_near && rank < kMostNear) keep_near(task, k, rank);
    }
  }

  // Distances are scaled to at most 1, which keeps a near knot's term small.
  AF_INLINE void keep_near(const Task& task, int k, int rank) {
    const Knot<float> knot = centred(task, k);
    const float side = float(task.square.side), farthest = farthest_square(knot, side);
    const float scale = quotient(1.0f, square_root(farthest)), area = quotient(1.0f, scale * scale);
    near_.set(rank, {scale * knot.x, scale * knot.y, area * knot.weight_x, area * knot.weight_y});
    near_scales_.set(rank, scale * side);
    near_logarithms_.set(rank, -2 * log2_precise(double{scale}));
  }

  // Each group of 16 threads takes some of the knots, at all of the nodes.
  AF_INLINE void sum_at_nodes(const Task& task, const Knot<float>* float_knots, int thread) {
    const Point node = node_of(task, thread % kNodes);
    const int near_count = near_count_[0];
    Point sum{0, 0};
    int rank = thread / kNodes;
    // What the scale takes out of a near knot's term is a quadratic, which the cubic holds exactly.
    AF_KEEP_LOOP
    for (; rank < near_count; rank += kGroups) {
      const Knot<double> knot = read_record(task.knots + order_[rank]);
      const double dx = node.x - knot.x, dy = node.y - knot.y;
      const double term = (dx * dx + dy * dy) * near_logarithms_[rank];
      sum = {sum.x + knot.weight_x * term, sum.y + knot.weight_y * term};
    }
    const Point far = sums_far_knots_in_float(task.map) ? sum_far(float_knots, rank, task, node)
                                                        : sum_far(task.knots, rank, task, node);
    partial_sums_.set(thread, sum.x + far.x);
    partial_sums_.set(kBlockThreads + thread, sum.y + far.y);
  }

  template <class Real>
  AF_INLINE Point sum_far(const Knot<Real>* knots, int rank, const Task& task, Point node) const {
    const Real x = Real(node.x), y = Real(node.y);
    Real sum_x = 0, sum_y = 0;
    AF_KEEP_LOOP
    for (; rank < task.count; rank += kGroups) {
      const Knot<Real> knot = read_record(knots + order_[rank]);
      const Real term = radial(x - knot.x, y - knot.y);
      sum_x += knot.weight_x * term;
      sum_y += knot.weight_y * term;
    }
    return {sum_x, sum_y};
  }

  AF_INLINE static Point node_of(const Task& task, int node) {
    const SquareInKnots& square = task.square;
    return {square.middle.x + square.side * cubic_node(node % 4),
            square.middle.y + square.side * cubic_node(node / 4)};
  }

  // One thread for each node and coordinate. The second warp finds what else is left to find.
  AF_INLINE void add_up_nodes(const Task& task, Point centre, int thread) {
    if (thread < 2 * kNodes) {
      const int node = thread % kNodes, axis = thread / kNodes;
      const Point linear = task.map.affine(node_of(task, node));
      double value = axis ? linear.y : linear.x;
      AF_UNROLL
      for (int group = 0; group < kGroups; ++group) {
        value += partial_sums_[axis * kBlockThreads + group * kNodes + node];
      }
      at_nodes_.set(thread, value);
    } else if (thread < 2 * kWarpThreads) {
      const int near_count = near_count_[0];
      AF_KEEP_LOOP
      for (int k = thread - kWarpThreads; k < near_count; k += kWarpThreads) {
        add_rounding((near_rounding_units(float(near_count)) + kLogarithmUnits) *
                     weight_of(near_[k]));
      }
      const double per_side = quotient(1.0, task.square.side);
      if (thread > kWarpThreads) return;
      variables_.set(0, {float(centre.x), float(centre.y), float(task.map.to_knots.xx * per_side),
                         float(task.map.to_knots.yy * per_side)});
    }
  }

  // One thread for each coordinate, power of u and power of v.
  AF_INLINE void find_powers(int thread) {
    if (thread >= 2 * kNodes) return;
    const int first = thread / kNodes * kNodes, power_u = thread / 4 % 4, power_v = thread % 4;
    double rows[4];
    AF_UNROLL
    for (int row = 0; row < 4; ++row) {
      const int at = first + 4 * row;
      const double values[] = {at_nodes_[at], at_nodes_[at + 1], at_nodes_[at + 2],
                               at_nodes_[at + 3]};
      rows[row] = coefficient_of(power_u, values);
    }
    const float coefficient = static_cast<float>(coefficient_of(power_v, rows));
    powers_.set(thread, coefficient);
    // Each degree adds a step of Horner's rule and two roundings of a variable, which is within
    // 1/2. Each near knot adds one more addition.
    const int degree = power_u + power_v;
    const float units = float(3 + 3 * degree) + square_root(float(near_count_[0]));
    add_rounding(magnitude(coefficient) * units * float(64 >> degree) / 64);
  }

  AF_INLINE void evaluate_cubic(int axis, const float (&u)[kQuad], float v,
                                float (&positions)[kQuad]) const {
    float in_u[4];
    AF_UNROLL
    for (int power = 0; power < 4; ++power) {
      const int at = axis * kNodes + 4 * power;
      const float in_v[] = {powers_[at], powers_[at + 1], powers_[at + 2], powers_[at + 3]};
      in_u[power] = cubic(in_v, v);
    }
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) positions[i] = cubic(in_u, u[i]);
  }

  SharedArray<uint32_t, kMaxControlPoints> keys_, tallies_;
  SharedArray<uint16_t, kMaxControlPoints> order_;
  SharedArray<Knot<float>, kMostNear> near_;
  SharedArray<float, kMostNear> near_scales_;
  SharedArray<double, kMostNear> near_logarithms_;
  SharedArray<double, 2 * kBlockThreads> partial_sums_;
  SharedArray<double, 2 * kNodes> at_nodes_;
  SharedArray<float, 2 * kNodes> powers_;
  SharedArray<Wide<float, 2>, kListedSide * kListedSide> listed_;
  SharedArray<Variables> variables_;
  SharedArray<int> near_count_;
  SharedArray<uint32_t> rounding_;
};

}  // namespace augfuse::cuda
