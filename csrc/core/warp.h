// A stage together with its knots, on the host.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/stage.h"

namespace augfuse {

struct Warp {
  Stage stage;
  std::vector<Knot<double>> knots;

  // Where an output position samples the input.
  Point source_of(Point output) const;
  // Where an input position appears in the output, if Newton's method finds such a place.
  std::optional<Point> image_of(Point input) const;
  // Makes the output a window on what it was.
  void look_through(const Window& window);
};

Border parse_border(std::string_view name);

}  // namespace augfuse
