// Steps that shape the output. They come last and draw nothing, so the recipe keeps them apart.
#pragma once

#include "core/levels.h"
#include "core/pass.h"
#include "ops/grid_split.h"
#include "recipe/step.h"

namespace augfuse {

struct Normalize {
  DType type;
  std::vector<double> means, deviations;  // as many of each

  Values values() const { return {type, GivenLevels{}.resolve(type), true}; }  // of its result
  bool only_converts() const;
  void add_to(Pass& pass, Levels levels) const;
};

struct OutputSteps {
  std::optional<Normalize> normalize;
  std::optional<bool> channels_first;  // of the images, if not as the input
  std::optional<Grid> grid;

  // Returns false if `fields` are of another kind of step.
  bool read(Fields& fields);
};

}  // namespace augfuse
