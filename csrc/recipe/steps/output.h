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
  std::optional<float> white;             // if not the recipe's. Black is then 0.

  Values values() const { return {type, GivenLevels{}.resolve(type), true}; }  // of its result
  bool trusts_levels() const;  // it does more than convert, by the recipe's black and white
  void add_to(Pass& pass, Levels levels) const;
};

struct OutputSteps {
  std::optional<Normalize> normalize;
  std::optional<bool> channels_first;  // of the images, if not as the input
  std::optional<Grid> grid;
  bool gives_tensors = false;  // which Python makes of the arrays

  // Returns false if `fields` are of another kind of step.
  bool read(Fields& fields);
};

}  // namespace augfuse
