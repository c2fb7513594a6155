// Walks a recipe's tree for each sample, and lets the steps that it comes to draw.
#pragma once

#include "recipe/identities.h"
#include "recipe/recipe.h"

namespace augfuse {

struct DrawOptions {
  bool takes_notes = false;
  bool every_step = false;        // as if each probability above 0 were 1
  bool knows_type = true;         // if not, nothing is refused for its sake
  std::optional<Does> only = {};  // if given, other steps are passed over, and sizes left alone
  const Company* company = nullptr;
};

// Draws for images of one type.
class Drawer {
 public:
  Drawer(const Recipe& recipe, const Identities& identities, DType type, DrawOptions options = {});
  DrawnSample draw(int64_t index, Size image) const;
  DrawnSample draw_volume(int64_t index, GivenVolume volume) const;

 private:
  void walk(DrawnSample& sample) const;

  const Recipe& recipe_;
  const Identities& identities_;
  const DrawOptions options_;
  Values values_;
};

// Only the sizes and the type of `images` are read.
std::vector<DrawnSample> draw_batch(const Recipe& recipe, const Identities& identities,
                                    const Batch& images, Threads& threads,
                                    DrawOptions options = {});

}  // namespace augfuse
