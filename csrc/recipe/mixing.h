// MixUp and CutMix. They need a whole batch of finished images, so they come after the recipe's
// passes, and in a loader after its bad samples are known.
#pragma once

#include "recipe/drawing.h"

namespace augfuse {

class Mixing {
 public:
  // `valid` has a flag for each image, or none. Rows that are not valid stay out of the mixing.
  Mixing(const Recipe& recipe, const Identities& identities, const Batch& images,
         const std::vector<double>& valid);

  void mix_images(const Context& context, const Batch& images) const;

  // A label is a class's index, or a row with a share for each class. Returns such rows.
  struct SoftLabels {
    int64_t classes;
    std::vector<double> shares;
  };
  SoftLabels mix_labels(const std::vector<Tensor>& labels) const;

 private:
  const int classes_;
  std::vector<Mix> mixes_;
  std::vector<int64_t> partners_;
};

}  // namespace augfuse
