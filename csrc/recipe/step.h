// A step is one function, in a file of steps/. It reads and checks its fields once, when the recipe
// is prepared, and returns how to draw: how random numbers become maps and pixel operations.
#pragma once

#include <functional>

#include "core/levels.h"
#include "core/random.h"
#include "recipe/drawn_sample.h"
#include "recipe/program.h"

namespace augfuse {

// What a step declares that it does. `Draw` holds it to that.
enum class Does {
  kMovePixels,    // labels must follow it
  kSetValues,     // in the image's own units
  kAdjustValues,  // between black and white, to which it clamps
};

// What one step draws with, and into, for one sample.
class Draw {
 public:
  RandomStream random;
  const bool opens_recipe;

  Draw(RandomStream random, bool opens_recipe, Does does, Levels levels, DrawnSample& sample,
       Note* note)
      : random(random),
        opens_recipe(opens_recipe),
        does_(does),
        levels_(levels),
        sample_(sample),
        note_(note) {}

  Size size() const { return sample_.size; }  // of the step's input, until it adds a map
  Levels levels() const;

  // These name a parameter for `Compose.draws`.
  double uniform(const char* name, Interval interval);
  double note(const char* name, double value);
  void note_row(const char* name, std::initializer_list<double> row);

  void add(Map map);
  void add(const PixelOp& operation) { sample_.actions.emplace_back(operation); }
  void look_through(const Window& window) { add(Map::of_window(size(), window)); }
  void resize(Size to);

 private:
  Does does_;
  Levels levels_;
  DrawnSample& sample_;
  Note* note_;
};

struct Step {
  Does does;
  std::function<void(Draw&)> draw;
  // A size step has one of these two.
  std::optional<Size> fixed_size = {};
  std::function<Size(Size input)> size_for = {};
};

using StepFunction = Step (*)(Fields&);

bool define_step(std::string_view name, StepFunction function);
StepFunction step_named(std::string_view name);

// Starts the function for the Python class `Name`. Its argument is `fields`.
#define AF_STEP(Name)                                                              \
  Step read_##Name(Fields& fields);                                                \
  [[maybe_unused]] const bool is_defined_##Name = define_step(#Name, read_##Name); \
  Step read_##Name([[maybe_unused]] Fields& fields)

// A length in whole pixels. Halves go to the even side, as Python's `round` takes them.
int nearest_pixels(double length);

}  // namespace augfuse
