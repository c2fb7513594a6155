// Packs a chain into as few passes as its order allows.
#pragma once

#include "core/plan.h"
#include "ops/recipe/chain.h"

namespace augfuse {

// One pass of one sample. It reads a window on the image, or on what the leg before it wrote.
struct Leg {
  Window view;
  Pass pass;
  Size size;

  bool is_only_a_view() const {
    return !pass.resampling && pass.warps.empty() && pass.tones.empty();
  }
  // Crops or mirrors the output, at no cost.
  void look_through(const Window& window);
  // The type in which to keep the output for another leg. Drops a rounding that storing repeats.
  DType prepare_to_keep();
};

class Fusion {
 public:
  // Geometry alone, all in one leg and sampled by nearest.
  static Fusion for_mask(Size input) { return {input, DType::kUnsupported}; }
  Fusion(Size input, DType type) : type_(type), legs_{{whole(input), {}, input}} {}

  // Returns, for each link, the leg that took it.
  std::vector<int> add(const Chain& chain);
  // Starts a new leg unless the last is only a view.
  void cut();
  void resize(Size size);

  std::vector<Leg>& legs() { return legs_; }
  // A fusion of the last leg alone.
  Fusion tail() const;

 private:
  bool is_for_mask() const { return type_ == DType::kUnsupported; }
  void add_warp(const Warping& warping);

  DType type_;
  std::vector<Leg> legs_;
};

}  // namespace augfuse
