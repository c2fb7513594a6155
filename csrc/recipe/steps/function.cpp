#include "recipe/step.h"

namespace augfuse {
namespace {

// Python runs the function between two parts of the recipe, with a generator from this seed.
AF_STEP(Lambda) {
  const auto draw_seed = [](Draw& draw) {
    draw.note("seed", double(draw.random.bits() >> 11));
    draw.add(Change::kLeaveForPython);
  };
  return {.does = Does::kCallPython, .draw = draw_seed, .calls_on_fields = fields["fields"].flag()};
}

}  // namespace
}  // namespace augfuse
