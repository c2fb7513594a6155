// Packs what a sample drew into as few passes as its order allows.
#pragma once

#include "core/pass.h"
#include "recipe/drawn_sample.h"
#include "recipe/role.h"

namespace augfuse {

// The passes of one field of one sample. Each reads what the one before it wrote.
class Fusion {
 public:
  // `type` and `channels` are the field's. A mask takes one pass whatever was drawn.
  Fusion(const DrawnSample& sample, Role role, DType type, int channels = 3,
         std::vector<int>* pass_of_action = nullptr);

  // Starts a new pass unless the last is only a view.
  void cut();
  // Shows `watch` all that the finished passes read of their input, which the rest describe.
  void watch(const Watch& watch, Size input, DType type, int channels);
  // For an input that is a mosaic's canvas. If the first pass cannot read that, the part that it
  // looks at is stored first. Beyond its images, a field that is no image holds `fill`.
  void read_canvas(Size input, DType type, int channels, double fill);
  // If the last pass would only copy what an effect has stored, that writes the output itself.
  void skip_final_copy();
  // The last pass, seen through `window` and then resized. With a size, `cut` comes first.
  Pass part(const Window& window, std::optional<Size> size) const;

  struct Kept {
    Pass pass;
    DType type;  // in which it stores
    int channels;
    // The earlier ones that it reads, if not just the one before it.
    std::optional<int> source = {}, partner = {};
  };
  std::vector<Kept> kept;  // the passes that write an intermediate image
  Pass last;
  bool has_branches() const { return fork_.has_value(); }

 private:
  void add(const Map& map);
  void add(const PixelOp& operation);
  void add(const Convolution& filter);
  void add(const Measurement& measurement);
  void add(Effect effect);
  void add(const ImageMap& own) { add(own.map); }
  void add(Join join);
  void add(Change change);
  void store();
  void put_first(Kept first);
  void add_warp(const Map& map);
  void add_resize(const Map& map);
  void resize_within_padding(const Map& map, const Rect& shown);
  void round_to_type();
  void resize(Pass& pass, Size size, Interpolation interpolation) const;

  Role role_;
  DType type_;
  int channels_;
  size_t rounded_operations_ = 0;  // how many the last pass had when it was rounded
  bool is_inverse_;
  bool keeps_integers_ = false;
  bool has_resized_ = false;                    // in the last pass
  std::optional<int> fork_, mixture_, source_;  // among `kept`; the last for the next pass
};

}  // namespace augfuse
