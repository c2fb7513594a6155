#include "core/levels.h"

#include <algorithm>

#include "core/error.h"

namespace augfuse {

Levels GivenLevels::resolve(DType type) const {
  constexpr double kHuge = 1e20, kTiny = 1e-20;
  const DTypeInfo& limits = info(type);
  const double lowest = std::max(limits.lowest, -kHuge), highest = std::min(limits.highest, kHuge);
  const double black = min_value.value_or(0);
  const double white = max_value.value_or(limits.is_float ? 1 : highest);
  require(black >= lowest && black <= highest, "min_value must be from ", lowest, " to ", highest,
          " for a ", type, " image, but is ", black);
  require(white <= highest && white >= lowest && float(white) - float(black) >= float(kTiny),
          "max_value must be above min_value (", black, ") and at most ", highest, " for a ", type,
          " image, but is ", white);
  return {static_cast<float>(black), static_cast<float>(white)};
}

}  // namespace augfuse
