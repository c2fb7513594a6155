// A recipe, read from the program that `augfuse.Compose` writes: one line per step, each a name and
// numbers, with the children of Compose and OneOf after their parent.
#pragma once

#include "ops/grid_split/grid_split.h"
#include "ops/recipe/steps.h"

namespace augfuse {

// What tells one sample's draws from another's. Each has one entry, or one per sample.
// Without `ids`, a sample's place in the batch stands in.
struct Identities {
  std::optional<std::vector<int64_t>> ids;
  std::vector<int64_t> epochs = {0}, views = {0};

  // Reads one integer, or a vector of them.
  static void append(std::vector<int64_t>& values, const Tensor& tensor, std::string_view name);
  void require_samples(int64_t samples) const;
};

struct Normalize {
  DType type;
  std::vector<double> mean, deviation;

  std::vector<ChannelScale> scales(float white) const;
};

struct DrawOptions {
  DType type = DType::kUInt8;
  bool is_recorded = false;
  bool every_step = false;  // as if each probability above 0 were 1
};

struct Recipe {
  explicit Recipe(std::string_view program);

  Size output_size(Size input) const;  // before any grid split
  Chain draw(const Identities& identities, int64_t sample, Size input, DrawOptions options) const;

  uint64_t seed = 0;
  std::optional<double> max_value;
  double mask_fill = 0;
  std::vector<int> keypoint_flip;
  Step root;
  std::optional<Normalize> normalize;
  std::optional<bool> channels_first;  // of the output images
  std::optional<Grid> grid;
  bool needs_white = false;
};

}  // namespace augfuse
