#include "kernels/warp/lattice.h"

#include "cpu/span.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// The displacements of a row of nodes, interpolated at each column of the strip.
struct NodeRow {
  int index = -1;
  float x[kSpanPixels], y[kSpanPixels];
};

}  // namespace

// The spline is separable, so each row of nodes is interpolated across only once.
void map_pixels_by_lattice(const PackedMap& map, const Knot<double>* knots, int left, int top,
                           const PositionTile& strip) {
  const Affine<double> straight = map.affine.after(map.to_knots);
  int first_nodes[kSpanPixels];
  float weights[kSpanPixels][4];
  for (int i = 0; i < strip.columns; ++i) {
    const NodeWeights<double> across(map.to_knots({double(left + i), 0}).x, map.lattice.width);
    first_nodes[i] = across.first;
    for (int n = 0; n < 4; ++n) weights[i][n] = float(across.weights[n]);
  }
  const auto interpolate = [&](int index, NodeRow& row) {
    row.index = index;
    const Knot<double>* nodes = knots + map.first_knot + index * map.lattice.width;
    for (int i = 0; i < strip.columns; ++i) {
      float x = 0, y = 0;
      AF_UNROLL
      for (int n = 0; n < 4; ++n) {
        x += weights[i][n] * float(nodes[first_nodes[i] + n].weight_x);
        y += weights[i][n] * float(nodes[first_nodes[i] + n].weight_y);
      }
      row.x[i] = x, row.y[i] = y;
    }
  };

  NodeRow rows[4];
  for (int y = 0; y < strip.rows; ++y) {
    const NodeWeights<double> down(map.to_knots({0, double(top + y)}).y, map.lattice.height);
    float shares[4];
    for (int index = down.first; index < down.first + 4; ++index) {
      if (rows[index % 4].index != index) interpolate(index, rows[index % 4]);
      shares[index % 4] = float(down.weights[index - down.first]);
    }
    const Point start = straight({double(left), double(top + y)});
    for (int i = 0; i < strip.columns; i += kLanes) {
      Floats dx{}, dy{};
      AF_UNROLL
      for (int n = 0; n < 4; ++n) {
        dx += shares[n] * load<Floats>(rows[n].x + i),
            dy += shares[n] * load<Floats>(rows[n].y + i);
      }
      const Floats across = float(straight.xx) * (lane_numbers<Floats>() + float(i));
      store(strip.x + y * kStripPitch + i, (float(start.x) + across) + dx);
      store(strip.y + y * kStripPitch + i, float(start.y) + dy);
    }
  }
}

void map_positions_by_lattice(const PackedMap& map, const Knot<double>* knots,
                              const PositionTile& strip) {
  for (int row = 0; row < strip.rows; ++row) {
    for (int i = row * kStripPitch; i < row * kStripPitch + strip.columns; ++i) {
      double x = strip.x[i], y = strip.y[i];
      map_by_curve(map, knots + map.first_knot, x, y);
      strip.x[i] = float(x), strip.y[i] = float(y);
    }
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
