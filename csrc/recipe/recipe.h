// A recipe, prepared from its program: a tree of steps with its options and output steps.
#pragma once

#include <memory>

#include "ops/range_check.h"
#include "recipe/step.h"
#include "recipe/steps/output.h"

namespace augfuse {

struct Node {
  enum class Kind { kStep, kSequence, kChoice };

  Kind kind = Kind::kSequence;
  int position = 0;  // among all the program's steps, parents first
  // Its own random stream, so that its numbers do not depend on what the others drew. Saved runs
  // rely on the numbering: from 1, parents first, without the output steps.
  int stream = 0;
  double probability = 1;
  Step step = {};
  std::vector<Node> children = {};
  std::vector<double> weights = {};  // of a choice's children
};

class Recipe {
 public:
  // Throws unless every field of every step is within its limits.
  explicit Recipe(std::string_view program);

  // These three describe the image before any grid split.
  Size output_size(Size input) const;
  std::optional<Size> fixed_output_size() const;  // if every input gives the same
  bool has_size_step = false;

  uint64_t seed = 0;
  GivenLevels levels;
  double mask_fill = 0;
  std::vector<int> keypoint_flip;
  Node root;
  OutputSteps output;

  bool moves_pixels = false;
  bool clamps = false;
  bool needs_levels() const { return clamps || output.normalize; }
  mutable RangeCheck range_check;
};

// The recipe of a program, which is prepared only the first time that a thread asks for it.
std::shared_ptr<const Recipe> prepared(const std::string& program);

}  // namespace augfuse
