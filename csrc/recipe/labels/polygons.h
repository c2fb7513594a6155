// The polygons of a sample's objects, on pixel edges. They come in one of two forms:
//   (objects, points, 2)  where rows of NaN part an object's rings, and fill up its row
//   (points, 2)           where (NaN, 0) ends a ring, and (NaN, 1) an object
#pragma once

#include "recipe/labels/rows.h"

namespace augfuse {

Label read_polygons(Role role, const Rows& given, Size image);
void require_sound_polygons(const Label& label);
// They are clipped to the image, and lose the rings of which nothing is left.
void move_polygons(const Recipe& recipe, const DrawnSample& sample, Label& label);

// In the form that they were given in.
Shape shape_of_polygons(const Label& label);
void write_polygons(const Label& label, const Rows& moved);

// Of one that has a ring.
Corners corners_of(const Polygon& polygon);

// A byte of 1 for each pixel whose centre it covers.
Patch drawn(const Polygon& polygon, Size frame);
// Rings without holes that together cover the pixels of a patch of bytes, and no others.
std::vector<Outline> rings_around(const Patch& patch);

}  // namespace augfuse
