// The values of black and white, between which a step that clamps keeps its result.
#pragma once

#include <optional>

#include "core/dtype.h"

namespace augfuse {

struct Levels {
  float black, white;

  AF_INLINE float range() const { return white - black; }
};

// `min_value` and `max_value`, as far as the user gave them.
struct GivenLevels {
  std::optional<double> min_value, max_value;

  // Black is 0 and white is the top of an integer type or 1, unless given.
  Levels resolve(DType type) const;
};

}  // namespace augfuse
