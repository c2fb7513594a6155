#pragma once

#include "core/argument.h"
#include "core/context.h"

namespace augfuse {

struct SplineArguments {
  Argument src, dst, smoothing, fill;
  std::optional<Shape> size;
  bool normalized;
  std::string_view interpolation, border;
};

// Moves what lies at src[i] to dst[i].
void thin_plate_spline(const Context& context, const Batch& images,
                       const SplineArguments& arguments);

// Where the spline moves each point: the inverse of the map that samples the image.
// Returns the rows of all samples one after another.
std::vector<double> warp_points(const Argument& points, int64_t samples, const Argument& src,
                                const Argument& dst, const Argument& smoothing);

}  // namespace augfuse
