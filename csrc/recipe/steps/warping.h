// What the steps that warp have in common.
#pragma once

#include <numbers>

#include "recipe/step.h"

namespace augfuse {

inline double radians(double degrees) { return degrees * (std::numbers::pi / 180); }

inline Interpolation read_warp_interpolation(const Field& field) {
  return field.choice({"bilinear", "nearest"}) ? Interpolation::kNearest : Interpolation::kBilinear;
}

}  // namespace augfuse
