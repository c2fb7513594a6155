// Closed polygons, in pixel-centre coordinates.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/geometry.h"
#include "core/image.h"

namespace augfuse {

using Outline = std::vector<Point>;

// The part that lies within an image of `size`.
Outline clipped(Outline outline, Size size);
Outline within(Outline outline, Point low, Point high);

// The part where `depth`, which is linear, is not negative.
Outline cut(const Outline& outline, const std::function<double(Point)>& depth);

// Of one point or more.
Outline convex_hull(Outline points);

// About how many points it has once it is traced every `spacing` pixels.
double pieces_of(const Outline& outline, double spacing);

// The outline or, if folds have made it too long to trace every `spacing` pixels, its convex hull.
Outline untangled(Outline outline, Size frame, double spacing);

// The image of an outline, without the points that have none. For a map that bends lines, edges
// are cut at least every `spacing` pixels, and further until they are straight to 1/50 px. Only
// in a fold does that take so many cuts that it is given up.
Outline mapped(const Outline& outline, const std::function<std::optional<Point>(Point)>& map,
               std::optional<double> spacing);

// The lowest and highest coordinates; the image's corner for an empty outline.
std::pair<Point, Point> bounds(const Outline& outline);

double area(const Outline& outline);
// Positive if it runs with the clock, as an image is seen.
double signed_area(const Outline& outline);

}  // namespace augfuse
