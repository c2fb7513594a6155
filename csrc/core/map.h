// A map says where each position of a step's output lies in its input. Every kind has an inverse,
// by which keypoints and boxes follow the pixels.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "core/packed_map.h"

namespace augfuse {

inline double squared_distance(Point a, Point b) {
  return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
}
// Positions are far too small to need the care that makes `std::hypot` slow.
inline double distance(Point a, Point b) { return std::sqrt(squared_distance(a, b)); }

struct Map : PackedMap {
  enum class Kind {
    kWindow,  // a crop, perhaps mirrored: only a view, so it costs nothing
    kShift,   // by whole pixels, with a border: padding, or a roll if the border wraps
    kResize,
    kAffine,
    kProjective,
    kSpline,
    kLattice,
    kRadial,
    kGrid,
    kHoles,  // which move nothing, and which images pass over
  };

  Kind kind = Kind::kAffine;
  Size to;  // of the output
  Interpolation interpolation = Interpolation::kBilinear;
  float cubic_slope = -0.75f;   // as OpenCV and torch sample; an antialiased resize has its own
  bool antialiases = true;      // of a resize. If not, it samples as a warp does.
  bool has_own_affine = false;  // a resize that does not take edges to edges
  bool fills_masks = false, hides_labels = false;  // in its holes
  bool runs_backwards = false;   // `image_of` is then `source_of`, and no pixels can be sampled
  bool keeps_by_centre = false;  // a crop that hides each box whose centre it cuts off
  std::vector<Knot<double>> knots;
  std::vector<float> fill_colour;  // if the fill differs by channel; `fill` is then 1

  static Map of_window(Size from, const Window& window);
  // Moves the content `x` to the right and `y` down.
  static Map of_shift(Size from, Size to, int x, int y, Border border);
  static Map of_resize(Size from, Size to);
  static Map of_affine(Size from, Size to, const Affine<double>& output_to_input);
  static Map of_quarter_turn(Size from, bool is_clockwise);
  // Takes the four `outputs` to the four `inputs`. No three of either lie on a line.
  static Map of_projection(Size size, const std::array<Point, 4>& outputs,
                           const std::array<Point, 4>& inputs);
  // Its nodes lie `spacing` apart, and move once their weights are set.
  static Map of_lattice(Size size, double spacing);
  // `to_unit` takes the output to the plane in which radii count, and `to_input` that to the input.
  static Map of_radial(Size size, const Affine<double>& to_unit, const Affine<double>& to_input,
                       double square_term, double fourth_term);
  static Map of_grid(Size size, Size cell, std::vector<Knot<double>> starts);
  static Map of_holes(Size size, const std::vector<Rect>& holes);

  void set_fill(const std::vector<float>& values);  // one, or one for each channel
  Window window() const;                            // for kWindow
  bool hides(Point point) const;
  bool mirrors() const { return kind == Kind::kWindow && affine.xx != affine.yy; }

  // Where an output position samples the input.
  Point source_of(Point output) const;
  // The inverse, before any wrapping around. A spline that folds may leave a position no place.
  std::optional<Point> image_of(Point input) const;
  // For kProjective. Its x is negative for input positions near or past the horizon, which have no
  // place in the output or anywhere near it.
  Affine<double> short_of_horizon() const;
  // Makes the output a window on what it was. For a pass; the inverse is not kept up.
  void look_through(const Window& window);
};

Interpolation parse_interpolation(std::string_view name);
Border parse_border(std::string_view name);

}  // namespace augfuse
