// The tree of a recipe's steps, and what follows from it whichever of them are drawn.
#pragma once

#include "recipe/step.h"

namespace augfuse {

struct Node {
  enum class Kind { kStep, kSequence, kChoice, kSelection };

  Kind kind = Kind::kSequence;
  std::string name = {};
  int position = 0;  // among all the program's steps, parents first
  // Its own random stream, so that its numbers do not depend on what the others drew. Saved runs
  // rely on the numbering: from 1, parents first, without the output steps.
  int stream = 0;
  double probability = 1;
  std::optional<std::pair<int64_t, int64_t>> epochs = {};  // from the first, up to the second
  bool is_off = false;  // in the one epoch that the recipe is for
  bool holds_mosaic = false;
  bool follows_normalize = false;
  Step step = {};
  std::vector<Node> children = {};
  std::vector<double> weights = {};  // of the children of a choice or a selection
  // A selection picks so many children. It runs them in their own order, unless it shuffles.
  int picks = 0;
  bool repeats = false, shuffles = false;

  bool runs_in(int64_t epoch) const {
    return !is_off && (!epochs || (epoch >= epochs->first && epoch < epochs->second));
  }
};

// A size, unless it is not known or varies by draw.
struct SizeSoFar {
  std::optional<Size> size;
  bool varies = false;
};

SizeSoFar size_after(const Node& node, SizeSoFar input);

std::optional<Extent> extent_after(const Node& node, const std::optional<Extent>& input);

// These two throw if the answer would vary by draw.
int channels_after(const Node& node, int input);
bool makes_floats(const Node& node, bool has_before = false);

// The most mixing steps that one sample can draw.
int most_mixes(const Node& node);

}  // namespace augfuse
