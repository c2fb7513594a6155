// The operators as functions of arrays, which NumPy and torch register as they are.
#pragma once

#include "bindings/dense.h"
#include "ops/gamma.h"
#include "ops/grid_split.h"
#include "ops/thin_plate_spline.h"
#include "ops/tiles.h"

namespace augfuse::dense {

template <class Front>
struct Operators {
  using Array = typename Front::Array;
  using LayoutName = std::optional<std::string>;

  static Array gamma(Array image, Array gamma, Array gain, std::optional<double> min_value,
                     std::optional<double> max_value, LayoutName layout) {
    Arrays<Front> arrays(image, layout);
    const auto exponents = argument("gamma", gamma, arrays), gains = argument("gain", gain, arrays);
    return arrays.run([&](const Context& context) {
      augfuse::gamma(context, arrays.input(), exponents, gains, {min_value, max_value});
    })[0];
  }

  static std::vector<Array> grid_split(Array image, int64_t rows, int64_t cols,
                                       std::optional<Shape> size, bool include_whole, bool stack,
                                       LayoutName layout) {
    Arrays<Front> arrays(image, layout);
    arrays.require_likely_axes();
    const Grid grid = Grid::make(rows, cols, size, include_whole, stack);
    return arrays.run(
        [&](const Context& context) { augfuse::grid_split(context, arrays.input(), grid); });
  }

  static Array tile(Array image, Shape size, double overlap, double fill, LayoutName layout) {
    Arrays<Front> arrays(image, layout);
    arrays.require_likely_axes();
    return arrays.run([&](const Context& context) {
      augfuse::tile(context, arrays.input(), *parse_size(size), overlap, fill);
    })[0];
  }

  static Array merge(Array tiles, Shape image_size, double overlap, std::string window,
                     LayoutName layout) {
    auto arrays = Arrays<Front>::of_tiles(tiles, layout);
    return arrays.run([&](const Context& context) {
      augfuse::merge(context, arrays.input(), arrays.tile_count(), *parse_size(image_size), overlap,
                     window);
    })[0];
  }

  static Array thin_plate_spline(Array image, Array src, Array dst, Array smoothing, Array fill,
                                 std::optional<Shape> size, bool normalized,
                                 std::string interpolation, std::string border, LayoutName layout) {
    Arrays<Front> arrays(image, layout);
    arrays.require_likely_axes();
    const SplineArguments arguments{argument("src", src, arrays, 2),
                                    argument("dst", dst, arrays, 2),
                                    argument("smoothing", smoothing, arrays),
                                    argument("fill", fill, arrays),
                                    size,
                                    normalized,
                                    interpolation,
                                    border};
    return arrays.run([&](const Context& context) {
      augfuse::thin_plate_spline(context, arrays.input(), arguments);
    })[0];
  }

  static Array warp_points(Array points, Array src, Array dst, Array smoothing) {
    const Tensor tables[] = {Front::host_view(points), Front::host_view(src),
                             Front::host_view(dst)};
    std::optional<int64_t> batch;
    for (const Tensor& table : tables) {
      if (table.rank() == 3 && batch.value_or(1) == 1) batch = table.shape[0];
    }
    const int64_t samples = batch.value_or(1);
    const std::vector<double> moved =
        augfuse::warp_points(Argument::dense("points", tables[0], samples, 2), samples,
                             Argument::dense("src", tables[1], samples, 2),
                             Argument::dense("dst", tables[2], samples, 2),
                             Argument::dense("smoothing", Front::host_view(smoothing), samples));
    Shape shape(tables[0].shape.end() - 2, tables[0].shape.end());
    if (batch) shape.insert(shape.begin(), samples);
    const Array result = contiguous_like<Front>(points, coordinate_type(tables[0].type), shape);
    write_coordinates(moved, Front::view(result));
    return result;
  }

 private:
  static Argument argument(std::string_view name, const Array& values, const Arrays<Front>& arrays,
                           int columns = 0) {
    return Argument::dense(name, Front::host_view(values), arrays.input().size(), columns);
  }
};

}  // namespace augfuse::dense
