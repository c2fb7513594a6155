#include "kernels/warp/lattice.h"

#include "cpu/span.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// The displacements of a row of nodes, interpolated at each column of the strip.
struct NodeRow {
  int index = -1;
  alignas(Floats) float x[kSpanPixels], y[kSpanPixels];
};

// The nodes that bear on each column of a strip, and their weights.
class NodeColumns {
 public:
  NodeColumns(const PackedMap& map, int left, int columns) : columns_(columns) {
    const Affine<double> to_knots = map.to_knots;
    const int nodes = map.lattice.width;
    for (int i = 0; i < columns; ++i) {
      const NodeWeights<double> across(to_knots({double(left + i), 0}).x, nodes);
      first_[i] = across.first;
      AF_UNROLL
      for (int n = 0; n < 4; ++n) weights_[n][i] = float(across.weights[n]);
    }
  }

  void interpolate(const Knot<double>* nodes, NodeRow& row) const {
    for (int i = 0; i < columns_; i += kLanes) {
      if (first_[i] == first_[i + kLanes - 1]) {
        interpolate_at<Floats>(i, nodes, row);
      } else {
        for (int lane = 0; lane < kLanes; ++lane) interpolate_at<float>(i + lane, nodes, row);
      }
    }
  }

 private:
  // For one column, or a vector of columns between the same nodes.
  template <class F>
  AF_INLINE void interpolate_at(int i, const Knot<double>* nodes, NodeRow& row) const {
    F x = {}, y = {};
    AF_UNROLL
    for (int n = 0; n < 4; ++n) {
      x += load<F>(weights_[n] + i) * float(nodes[first_[i] + n].weight_x);
      y += load<F>(weights_[n] + i) * float(nodes[first_[i] + n].weight_y);
    }
    store(row.x + i, x), store(row.y + i, y);
  }

  const int columns_;
  int first_[kSpanPixels];
  float weights_[4][kSpanPixels];
};

}  // namespace

// The spline is separable, so each row of nodes is interpolated across only once.
void map_pixels_by_lattice(const PackedMap& map, const Knot<double>* knots, int left, int top,
                           const PositionTile& strip) {
  const Affine<double> straight = map.affine.after(map.to_knots);
  const NodeColumns columns(map, left, strip.columns);
  NodeRow rows[4];
  for (int y = 0; y < strip.rows; ++y) {
    const NodeWeights<double> down(map.to_knots({0, double(top + y)}).y, map.lattice.height);
    float shares[4];
    for (int index = down.first; index < down.first + 4; ++index) {
      NodeRow& row = rows[index % 4];
      if (row.index != index) {
        columns.interpolate(knots + map.first_knot + index * map.lattice.width, row);
        row.index = index;
      }
      shares[index % 4] = float(down.weights[index - down.first]);
    }
    const Point start = straight({double(left), double(top + y)});
    float *const to_x = strip.x + y * kStripPitch, *const to_y = strip.y + y * kStripPitch;
    for (int i = 0, end = strip.columns; i < end; i += kLanes) {
      Floats dx{}, dy{};
      AF_UNROLL
      for (int n = 0; n < 4; ++n) {
        dx += shares[n] * load<Floats>(rows[n].x + i),
            dy += shares[n] * load<Floats>(rows[n].y + i);
      }
      const Floats across = float(straight.xx) * (lane_numbers<Floats>() + float(i));
      store(to_x + i, (float(start.x) + across) + dx);
      store(to_y + i, float(start.y) + dy);
    }
  }
}

void map_positions_by_lattice(const PackedMap& map, const Knot<double>* knots,
                              const PositionTile& strip) {
  const Affine<float> to_knots = map.to_knots.as<float>();
  const Affine<float> straight = map.affine.after(map.to_knots).as<float>();
  const Size lattice = map.lattice;
  for (int row = 0; row < strip.rows; ++row) {
    for (int i = row * kStripPitch; i < row * kStripPitch + strip.columns; i += kLanes) {
      Floats x = load<Floats>(strip.x + i), y = load<Floats>(strip.y + i), u = x, v = y;
      to_knots.apply(u, v), straight.apply(x, y);
      const NodeWeights<Floats> across(u, lattice.width), down(v, lattice.height);
      const Ints cells = down.first * lattice.width + across.first;
      // Neighbours mostly lie in one cell, whose nodes then serve them all.
      Ints waiting = ~Ints{};
      for (int lane = 0; any(waiting); ++lane) {
        if (!waiting[lane]) continue;
        const Ints is_here = cells == cells[lane];
        Floats moved_x = x, moved_y = y;
        add_nodes<float>(knots + map.first_knot + cells[lane], lattice.width, across, down, moved_x,
                         moved_y);
        x = is_here ? moved_x : x, y = is_here ? moved_y : y, waiting &= ~is_here;
      }
      store(strip.x + i, x), store(strip.y + i, y);
    }
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
