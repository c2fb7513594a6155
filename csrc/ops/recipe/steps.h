// The steps of a recipe. Each is one function that turns random numbers into effects.
#pragma once

#include <memory>
#include <span>

#include "core/random.h"
#include "core/spline_fit.h"
#include "ops/recipe/chain.h"

namespace augfuse {

struct Step;

// What a step draws with, and into.
struct Draw {
  const Step& step;
  RandomStream random;
  Chain& chain;
  float white;
  bool opens_recipe, is_recorded;

  // Keeps a parameter for inspection.
  double note(const char* name, double value);
  // Draws from the range at arguments `index` and `index + 1`.
  double from_range(const char* name, int index);
};

struct StepKind {
  std::string_view name;
  int arguments;
  void (*draw)(Draw&);
  bool needs_white = false;
  Size (*output_size)(const Step&, Size input) = nullptr;  // if it is a size step
  void (*prepare)(Step&) = nullptr;                        // once, when the recipe is read
};

struct Step {
  const StepKind* kind = nullptr;  // null for Compose and OneOf
  int index = 0;                   // its line in the program, and its random stream
  double probability = 1;
  std::vector<double> arguments;  // for OneOf, the weights
  std::vector<Step> children;

  std::vector<Point> landmarks;  // the spline's, with their system
  std::shared_ptr<const SplineSystem> system;

  double operator[](int argument) const { return arguments[argument]; }
  // An argument that must be a whole number from `low` to `high`.
  int integer(int argument, int low, int high) const;
};

const StepKind& step_kind(std::string_view name);

}  // namespace augfuse
