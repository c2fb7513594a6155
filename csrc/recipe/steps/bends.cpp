// Warps that bend lines.
#include <cmath>
#include <memory>

#include "kernels/warp/spline_fit.h"
#include "recipe/steps/smooth_noise.h"
#include "recipe/steps/warping.h"

namespace augfuse {
namespace {

// The corners and the centre, or a lattice, in the frame where the image's edges are -1 and 1.
std::vector<Point> landmarks_of(std::optional<Size> lattice) {
  if (!lattice) return {{-1, -1}, {-1, 1}, {1, -1}, {1, 1}, {0, 0}};
  const auto [rows, cols] = *lattice;
  std::vector<Point> points;
  for (int i = 0; i < rows * cols; ++i) {
    points.push_back({2.0 * (i % cols) / (cols - 1) - 1, 2.0 * (i / cols) / (rows - 1) - 1});
  }
  return points;
}

AF_STEP(RandomThinPlateSpline) {
  const double scale = fields["scale"].number({0, 2});
  const Field grid = fields["grid"];
  const auto lattice = grid.is_given() ? std::optional(grid.size()) : std::nullopt;
  const auto [rows, cols] = lattice.value_or(Size{2, 2});
  if (std::min(rows, cols) < 2 || rows * cols > kMaxControlPoints) {
    grid.refuse("at least 2x2, with at most " + std::to_string(kMaxControlPoints) + " points");
  }
  const WarpFields warp(fields);

  // Closer landmarks move less, so that the warp does not fold.
  const Point reach{scale * 2 / std::max(cols - 1, 2), scale * 2 / std::max(rows - 1, 2)};
  const std::vector<Point> landmarks = landmarks_of(lattice);
  const auto system = std::make_shared<const SplineSystem>(landmarks, 0);
  const auto draw_spline = [=](Draw& draw) {
    const Affine<double> to_normalized = pixels_to_normalized(draw.size());
    const Affine<double> to_pixels = to_normalized.inverse();
    std::vector<Point> src;
    src.reserve(landmarks.size());
    for (Point dst : landmarks) {
      const double x = dst.x + reach.x * draw.random.uniform(-1, 1);
      const double y = dst.y + reach.y * draw.random.uniform(-1, 1);
      draw.note_row("dst", {dst.x, dst.y});
      draw.note_row("src", {x, y});
      src.push_back(to_pixels({x, y}));
    }
    if (scale != 0) warp.add(draw, system->fit(src, to_normalized, draw.size()));
  };
  return warp.step(draw_spline);
}

Map lattice_for(Size size, double spacing, const char* step) {
  constexpr double kMostNodes = 1 << 20;
  require((size.height / spacing) * (size.width / spacing) <= kMostNodes, step, ": ", size,
          " pixels at a spacing of ", spacing, " are past the limit of ", int(kMostNodes),
          " nodes");
  return Map::of_lattice(size, spacing);
}

AF_STEP(RandomElastic) {
  // A cubic B-spline cannot fold while its nodes move under 1/2.48 of their spacing (Choi and Lee,
  // 2000).
  constexpr double kSafeShare = 0.4;
  const double spacing = fields["spacing"].number({2, kMaxSide});
  const double magnitude = fields["magnitude"].number(
      {0, kSafeShare * spacing, " (past 0.4 of the spacing, the image could fold)"});
  const WarpFields warp(fields);

  const auto draw_lattice = [=](Draw& draw) {
    Map map = lattice_for(draw.size(), spacing, "RandomElastic");
    for (Knot<double>& node : map.knots) {
      node.weight_x = draw.random.uniform(-magnitude, magnitude);
      node.weight_y = draw.random.uniform(-magnitude, magnitude);
      draw.note_row("nodes", {node.weight_x, node.weight_y});
    }
    if (magnitude != 0) warp.add(draw, std::move(map));
  };
  return warp.step(draw_lattice);
}

AF_STEP(ElasticTransform) {
  const std::array alphas = fields["alpha"].pair({0, 1e6}),
                   sigmas = fields["sigma"].pair({0.5, 1e4});
  const Field kernel = fields["kernel_size"];
  const int taps = kernel.is_given() ? int(kernel.integer(3, 1023)) : 0;
  const bool is_gaussian = fields["noise"].choice({"uniform", "gaussian"});
  const bool repeats_edges = fields["noise_edges"].choice({"reflect", "replicate"});
  const bool is_shared = fields["same_dxdy"].flag();
  const WarpFields warp = WarpFields::of_torchvision(fields);
  if (sigmas[0] != sigmas[1]) fail("ElasticTransform: sigma must be the same for both axes");
  const double sigma = taps ? sigma_within(sigmas[0], taps) : sigmas[0];

  const auto draw_field = [=](Draw& draw) {
    const Size size = draw.size();
    Map map = lattice_for(size, spacing_for_noise(sigma), "ElasticTransform");
    const double values = (is_shared ? 1.0 : 2.0) * size.height * size.width;
    const double deviation =
        is_gaussian ? 1 / largest_normal(draw.random, values) : 1 / std::sqrt(3.0);
    displace_by_noise(map, draw.random, {sigma, repeats_edges, is_shared},
                      {deviation * alphas[0] / 2, deviation * alphas[1] / 2});
    for (const Knot<double>& node : map.knots)
      draw.note_row("nodes", {node.weight_x, node.weight_y});
    warp.add(draw, std::move(map));
  };
  return warp.step(draw_field);
}

// Along one axis: where each cell starts in the input, and how far that moves in a cell's length.
std::vector<Point> stretched_cells(Draw& draw, const char* name, int extent, int cells,
                                   Interval limits, bool fits) {
  const int length = extent / cells, last = std::min(extent - cells * length, length);
  require(length >= 2, "GridDistortion: a side of ", extent, " pixels is too short for ", cells,
          " steps");
  std::vector<double> stretches;
  double total = 0;
  for (int cell = 0; cell <= cells; ++cell) {
    const double stretch = 1 + draw.random.uniform(limits.least, limits.most);
    draw.note_row(name, {stretch});
    total += stretches.emplace_back(stretch * (fits && cell == cells ? double(last) / length : 1));
  }
  std::vector<Point> starts;
  for (double start = 0; const double stretch : stretches) {
    const double span =
        std::max(length * stretch * (fits ? extent / (length * std::max(total, 1e-3)) : 1), 1e-3);
    // A cell's last pixel already shows where the next starts.
    const int pixels = std::ssize(starts) < cells ? length : last;
    starts.push_back({start, pixels > 1 ? span * length / (pixels - 1) : length});
    start += span;
  }
  return starts;
}

AF_STEP(GridDistortion) {
  const int cells = int(fields["num_steps"].integer(1, 64));
  const Interval limits = fields["distort_limit"].interval_about(0, {-1, 1});
  const bool fits = fields["normalized"].flag();
  const WarpFields warp(fields);
  return warp.step([=](Draw& draw) {
    const Size size = draw.size();
    const std::vector across = stretched_cells(draw, "steps_x", size.width, cells, limits, fits);
    const std::vector down = stretched_cells(draw, "steps_y", size.height, cells, limits, fits);
    std::vector<Knot<double>> knots;
    for (int i = 0; i <= cells; ++i)
      knots.push_back({across[i].x, down[i].x, across[i].y, down[i].y});
    warp.add(draw, Map::of_grid(size, {size.height / cells, size.width / cells}, std::move(knots)));
  });
}

AF_STEP(OpticalDistortion) {
  const Interval limits = fields["distort_limit"].interval_about(0, {-100, 100});
  const bool is_fisheye = fields["mode"].choice({"camera", "fisheye"});
  const WarpFields warp(fields);
  const auto draw_lens = [=](Draw& draw) {
    const double k = draw.uniform("k", limits), width = draw.size().width,
                 height = draw.size().height;
    const double radius = std::hypot(width, height) / 2;
    const Affine<double> to_input{is_fisheye ? radius : width,  0,         width / 2, 0,
                                  is_fisheye ? radius : height, height / 2};
    // OpenCV's camera has its centre half a pixel further along in the input than in the output.
    const Affine<double> to_unit =
        to_input.inverse().after({1, 0, is_fisheye ? 0 : 0.5, 0, 1, is_fisheye ? 0 : 0.5});
    warp.add(draw, Map::of_radial(draw.size(), to_unit, to_input, k, is_fisheye ? 0 : k));
  };
  return warp.step(draw_lens).fixed_if(limits.is_point());
}

}  // namespace
}  // namespace augfuse
