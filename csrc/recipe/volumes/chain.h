// Packs what one channel of a volume drew into as few passes as its order allows. Each pass makes
// only the voxels that the next one reads.
#pragma once

#include "recipe/role.h"
#include "recipe/volumes/drawn_volume.h"

namespace augfuse {

struct VolumePass {
  explicit VolumePass(const Extent& input) : box{{}, input}, sampler(VolumeMap{input, input}) {}

  Box box;  // of its input; the sampler sees nothing else
  std::variant<VolumeMap, VolumeFilter> sampler;
  std::vector<PixelOp> operations;
  std::optional<Measuring> measuring;  // of the box, first
  bool needs_whole_box = false;

  Extent extent() const;  // of its output
};

class Chain {
 public:
  // A GPU takes a filter one axis at a time.
  Chain(const DrawnVolume& drawn, Role role, int channel, DType type, bool is_for_gpu,
        std::vector<int>* pass_of_action = nullptr);

  std::vector<VolumePass> passes;  // each reads what the one before it wrote
  const Role role;
  const int measured_numbers;

 private:
  void add(const VolumeMap& map);
  void add(const VolumeFilter& filter);
  void add(const PixelOp& operation);
  void add(Measuring measuring);
  void store() { passes.emplace_back(passes.back().extent()); }
  // The last pass's map, once that is only a view of its whole box. It may start a pass for that.
  VolumeMap& plain_view(bool may_turn);
  void make_only_what_is_read();

  const int channel_, channels_;
  const bool is_for_gpu_;
};

}  // namespace augfuse
