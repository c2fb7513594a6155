// MixUp, CutMix and CopyPaste. They need a whole batch of finished images, so they come after the
// recipe's passes, and in a loader after its bad samples are known.
#pragma once

#include "core/plan.h"
#include "recipe/drawing.h"

namespace augfuse {

// For each row, the nearest valid row before it that is of another sample, or else the row itself.
// The last row comes before the first. `valid` has a flag for each row, or none.
std::vector<int64_t> mixing_partners(int64_t rows, const Identities& identities,
                                     const std::vector<double>& valid);

// The two are laid out alike. `stencil` is as a `Blend`'s, and lies on their device.
void add_mixed(Plan& plan, const Mix& mix, const uint8_t* stencil, const Clip& own,
               const Clip& partner, const Clip& out);

// Of a batch whose labels are classes.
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
