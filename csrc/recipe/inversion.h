#pragma once

#include "recipe/drawn_sample.h"

namespace augfuse {

// The geometry of a sample, from its output back to its input. Beyond what the output saw, masks
// take their fill. Only points and boxes can go back through a spline or a lattice.
DrawnSample inverted(const DrawnSample& sample);

}  // namespace augfuse
