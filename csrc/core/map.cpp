#include "core/map.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"

namespace augfuse {
namespace {

constexpr double kConvergedPixels = 1e-4;
constexpr int kMaxIterations = 60, kMaxHalvings = 20, kFallbackStarts = 4;

// The derivatives of a position's four `NodeWeights`, which stand still outside the lattice.
std::array<double, 4> weight_slopes(double position, int first) {
  const double t = position - first, rest = 1 - t;
  if (t < 0 || t > 1) return {};
  return {-rest * rest / 2, t * (1.5 * t - 2), rest * (2 - 1.5 * rest), t * t / 2};
}

void add_lattice_slope(const Map& map, Point u, Affine<double>& slope) {
  const NodeWeights<double> across(u.x, map.lattice.width), down(u.y, map.lattice.height);
  const auto across_slopes = weight_slopes(u.x, across.first);
  const auto down_slopes = weight_slopes(u.y, down.first);
  for (int j = 0; j < 4; ++j) {
    for (int i = 0; i < 4; ++i) {
      const Knot<double>& node = map.knots[(down.first + j) * map.lattice.width + across.first + i];
      const double by_x = across_slopes[i] * down.weights[j],
                   by_y = across.weights[i] * down_slopes[j];
      slope.xx += node.weight_x * by_x, slope.xy += node.weight_x * by_y;
      slope.yx += node.weight_y * by_x, slope.yy += node.weight_y * by_y;
    }
  }
}

void add_spline_slope(const Map& map, Point u, Affine<double>& slope) {
  for (const Knot<double>& knot : map.knots) {
    const double dx = u.x - knot.x, dy = u.y - knot.y;
    const double rate = 2 * (log2_precise(dx * dx + dy * dy + kTinySquare) + std::numbers::log2e);
    slope.xx += knot.weight_x * rate * dx;
    slope.xy += knot.weight_x * rate * dy;
    slope.yx += knot.weight_y * rate * dx;
    slope.yy += knot.weight_y * rate * dy;
  }
}

// The derivative of `source_of`, for a spline or a lattice.
Affine<double> jacobian(const Map& map, Point output) {
  Affine<double> slope = map.affine;
  (map.curve == Curve::kLattice ? add_lattice_slope : add_spline_slope)(map, map.to_knots(output),
                                                                        slope);
  slope = slope.after(map.to_knots);
  slope.x0 = slope.y0 = 0;
  return slope;
}

// Newton's method, halving each step until it brings the position closer.
std::optional<Point> solve_from(const Map& map, Point guess, Point target) {
  Point reached = map.source_of(guess);
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const Point step = jacobian(map, guess).inverse()({target.x - reached.x, target.y - reached.y});
    const double length = distance(step, {0, 0}), miss = distance(reached, target);
    if (!std::isfinite(length)) break;
    if (length < kConvergedPixels) return Point{guess.x + step.x, guess.y + step.y};
    int halvings = 0;
    for (double share = 1; halvings < kMaxHalvings; ++halvings, share /= 2) {
      const Point trial{guess.x + share * step.x, guess.y + share * step.y};
      reached = map.source_of(trial);
      if (distance(reached, target) < miss) {
        guess = trial;
        break;
      }
    }
    if (halvings == kMaxHalvings) break;
  }
  return std::nullopt;
}

std::optional<Point> invert_spline(const Map& map, Point input) {
  const Affine<double> from_knots = map.to_knots.inverse();
  if (const auto found = solve_from(map, from_knots(map.affine.inverse()(input)), input)) {
    return found;
  }

  // A fold lay in the way: start again from the knots whose sources are closest.
  std::vector<std::pair<double, Point>> starts;
  for (const Knot<double>& knot : map.knots) {
    const Point start = from_knots({knot.x, knot.y});
    starts.emplace_back(distance(map.source_of(start), input), start);
  }
  std::ranges::sort(starts, {}, &std::pair<double, Point>::first);
  starts.resize(std::min<size_t>(starts.size(), kFallbackStarts));
  for (const auto& [miss, start] : starts) {
    if (const auto found = solve_from(map, start, input)) return found;
  }
  return std::nullopt;
}

// Solves the two linear equations that clearing the denominator leaves.
std::optional<Point> invert_projection(const Map& map, Point input) {
  const Affine<double>&top = map.affine, &bottom = map.to_knots;
  const auto [x, y] = input;
  const Affine<double> miss{top.xx - x * bottom.xx, top.xy - x * bottom.xy, top.x0 - x * bottom.x0,
                            top.yx - y * bottom.xx, top.yy - y * bottom.xy, top.y0 - y * bottom.x0};
  const Point output = miss.inverse()({0, 0});
  return bottom(output).x > 0 ? std::optional(output) : std::nullopt;  // or it is past the horizon
}

// By bisection, up to the radius at which the map would fold back.
std::optional<Point> invert_radial(const Map& map, Point input) {
  constexpr double kFarthest = 16;
  const double a = map.knots[0].weight_x, b = map.knots[0].weight_y;
  const Point bent = map.affine.inverse()(input);
  const double wanted = distance(bent, {0, 0});
  const auto gain = [=](double r) { return 1 + r * r * (a + b * r * r); };
  const auto rises = [=](double r) { return 1 + r * r * (3 * a + 5 * b * r * r) > 0; };
  double low = 0, high = kFarthest;
  for (int halving = 0; halving < 40; ++halving) {
    const double middle = (low + high) / 2;
    (rises(middle) && middle * gain(middle) < wanted ? low : high) = middle;
  }
  if (!rises(high) || high == kFarthest) return std::nullopt;
  return map.to_knots.inverse()({bent.x / gain(low), bent.y / gain(low)});
}

Point invert_grid(const Map& map, Point input) {
  Point cell{};
  for (int i = 0; const Knot<double>& knot : map.knots) {
    if (i == 0 || input.x >= knot.x) cell.x = i + (input.x - knot.x) / knot.weight_x;
    if (i == 0 || input.y >= knot.y) cell.y = i + (input.y - knot.y) / knot.weight_y;
    ++i;
  }
  return map.to_knots.inverse()(cell);
}

// Three homogeneous coordinates, or a row or column of a projective matrix.
using Triple = std::array<double, 3>;

Triple cross(const Triple& a, const Triple& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

double dot(const Triple& a, const Triple& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

Triple homogeneous(Point point) { return {point.x, point.y, 1}; }

// The line through the two of the first three points that are not point `opposite`.
Triple side_of(const std::array<Point, 4>& points, int opposite) {
  return cross(homogeneous(points[(opposite + 1) % 3]), homogeneous(points[(opposite + 2) % 3]));
}

Affine<double> as_affine(const Window& window) {
  return {double(window.x.step), 0, double(window.x.first), 0, double(window.y.step),
          double(window.y.first)};
}

Map straight(Map::Kind kind, Size from, Size to, const Affine<double>& affine) {
  Map map;
  map.kind = kind;
  map.from = from;
  map.to = to;
  map.affine = affine;
  return map;
}

Map by_formula(Map::Kind kind, Curve curve, Size size, std::vector<Knot<double>> knots) {
  Map map = straight(kind, size, size, {});
  map.curve = curve;
  map.lattice = {1, int(knots.size())};
  map.knots = std::move(knots);
  return map;
}

}  // namespace

Map Map::of_window(Size from, const Window& window) {
  return straight(Kind::kWindow, from, window.size, as_affine(window));
}

Map Map::of_resize(Size from, Size to) {
  const double x = double(from.width) / to.width, y = double(from.height) / to.height;
  Map map = straight(Kind::kResize, from, to, {x, 0, (x - 1) / 2, 0, y, (y - 1) / 2});
  map.border = Border::kReplicate;
  return map;
}

Map Map::of_shift(Size from, Size to, int x, int y, Border border) {
  Map map = straight(Kind::kShift, from, to, {1, 0, double(-x), 0, 1, double(-y)});
  map.border = border;
  map.is_whole_shift = true;
  map.interpolation = Interpolation::kNearest;
  return map;
}

Map Map::of_affine(Size from, Size to, const Affine<double>& affine) {
  return straight(Kind::kAffine, from, to, affine);
}

Map Map::of_quarter_turn(Size from, bool is_clockwise) {
  const double right = from.width - 1, bottom = from.height - 1;
  Map map = of_affine(from, {from.width, from.height},
                      is_clockwise ? Affine<double>{0, 1, 0, -1, 0, bottom}
                                   : Affine<double>{0, -1, right, 1, 0, 0});
  map.interpolation = Interpolation::kNearest;
  map.border = Border::kReplicate;
  map.is_quarter_turn = true;
  return map;
}

// Each of the first three points gives a term that vanishes at the other two, and is scaled so that
// the fourth comes out right.
Map Map::of_projection(Size size, const std::array<Point, 4>& outputs,
                       const std::array<Point, 4>& inputs) {
  Triple rows[3] = {};
  for (int i = 0; i < 3; ++i) {
    const Triple side = side_of(outputs, i), target = homogeneous(inputs[i]);
    const double scale =
        dot(side_of(inputs, i), homogeneous(inputs[3])) / dot(side, homogeneous(outputs[3]));
    for (int n = 0; n < 9; ++n) rows[n / 3][n % 3] += scale * target[n / 3] * side[n % 3];
  }
  const double divisor = dot(rows[2], homogeneous(outputs[3]));
  for (int n = 0; n < 9; ++n) rows[n / 3][n % 3] /= divisor;
  const auto [x, y, w] = rows;
  Map map = straight(Kind::kProjective, size, size, {x[0], x[1], x[2], y[0], y[1], y[2]});
  map.curve = Curve::kProjective;
  map.to_knots = {w[0], w[1], w[2], 0, 0, 0};
  return map;
}

Map Map::of_lattice(Size size, double spacing) {
  const auto nodes = [&](int extent) { return int(std::ceil(extent / spacing)) + 3; };
  Map map = straight(Kind::kLattice, size, size, {spacing, 0, -0.5, 0, spacing, -0.5});
  map.curve = Curve::kLattice;
  map.to_knots = map.affine.inverse();
  map.lattice = {nodes(size.height), nodes(size.width)};
  map.knots.resize(size_t(map.lattice.height) * map.lattice.width);
  return map;
}

Map Map::of_radial(Size size, const Affine<double>& to_unit, const Affine<double>& to_input,
                   double square_term, double fourth_term) {
  Map map = by_formula(Kind::kRadial, Curve::kRadial, size, {{0, 0, square_term, fourth_term}});
  map.to_knots = to_unit, map.affine = to_input;
  return map;
}

Map Map::of_grid(Size size, Size cell, std::vector<Knot<double>> starts) {
  Map map = by_formula(Kind::kGrid, Curve::kGrid, size, std::move(starts));
  map.to_knots = {1.0 / cell.width, 0, 0, 0, 1.0 / cell.height, 0};
  return map;
}

Map Map::of_holes(Size size, const std::vector<Rect>& holes) {
  std::vector<Knot<double>> corners;
  for (const auto& [left, top, right, bottom] : holes) {
    corners.push_back({left - 0.5, top - 0.5, right - 0.5, bottom - 0.5});
  }
  Map map = by_formula(Kind::kHoles, Curve::kHoles, size, std::move(corners));
  map.interpolation = Interpolation::kNearest;
  return map;
}

bool Map::hides(Point point) const { return hides_labels && source_of(point) != point; }

void Map::set_fill(const std::vector<float>& values) {
  const bool is_grey = std::ranges::count(values, values[0]) == std::ssize(values);
  fill = is_grey ? values[0] : 1;
  fill_colour = is_grey ? std::vector<float>() : values;
}

Window Map::window() const {
  return {{int(affine.x0), int(affine.xx)}, {int(affine.y0), int(affine.yy)}, to};
}

Point Map::source_of(Point output) const {
  if (curve != Curve::kNone) {
    map_by_curve(*this, knots.data(), output.x, output.y);
    return output;
  }
  double x[] = {output.x}, y[] = {output.y};
  map_directly(*this, knots.data(), knot_count, x, y);
  return {x[0], y[0]};
}

std::optional<Point> Map::image_of(Point input) const {
  if (runs_backwards) return source_of(input);
  switch (kind) {
    case Kind::kResize:  // written out, so that the image's edges land exactly on the output's
      if (has_own_affine) return affine.inverse()(input);
      return Point{(input.x + 0.5) * to.width / from.width - 0.5,
                   (input.y + 0.5) * to.height / from.height - 0.5};
    case Kind::kWindow:
    case Kind::kShift:
    case Kind::kAffine:
      return affine.inverse()(input);
    case Kind::kProjective:
      return invert_projection(*this, input);
    case Kind::kLattice: {
      const Point moved = source_of(input);
      return solve_from(*this, {2 * input.x - moved.x, 2 * input.y - moved.y}, input);
    }
    case Kind::kSpline:
      return invert_spline(*this, input);
    case Kind::kRadial:
      return invert_radial(*this, input);
    case Kind::kGrid:
      return invert_grid(*this, input);
    case Kind::kHoles:
      return input;
  }
  __builtin_unreachable();
}

// The inverse's divisor is linear in the input position, and is one over the map's own divisor at
// the output position. So it is far from 0 wherever the output looks.
Affine<double> Map::short_of_horizon() const {
  constexpr double kMargin = 1e-3;
  const Triple row =
      cross({affine.xx, affine.yx, to_knots.xx}, {affine.xy, affine.yy, to_knots.xy});
  const double determinant = dot(row, {affine.x0, affine.y0, to_knots.x0});
  const double largest_divisor =
      std::abs(to_knots.xx) * to.width + std::abs(to_knots.xy) * to.height + std::abs(to_knots.x0);
  return {row[0] / determinant,
          row[1] / determinant,
          row[2] / determinant - kMargin / largest_divisor,
          0,
          0,
          0};
}

void Map::look_through(const Window& window) {
  const bool has_knots = kind >= Kind::kSpline;
  if (!has_knots) affine = affine.after(as_affine(window));
  if (has_knots || kind == Kind::kProjective) to_knots = to_knots.after(as_affine(window));
  to = window.size;
}

Interpolation parse_interpolation(std::string_view name) {
  if (name == "bilinear") return Interpolation::kBilinear;
  if (name == "nearest") return Interpolation::kNearest;
  fail("interpolation must be \"bilinear\" or \"nearest\", but is \"", name, "\"");
}

Border parse_border(std::string_view name) {
  if (name == "constant") return Border::kConstant;
  if (name == "replicate") return Border::kReplicate;
  if (name == "reflect") return Border::kReflect;
  fail("border must be \"constant\", \"replicate\" or \"reflect\", but is \"", name, "\"");
}

}  // namespace augfuse
