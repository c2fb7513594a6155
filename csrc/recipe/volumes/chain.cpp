#include "recipe/volumes/chain.h"

#include <ranges>

namespace augfuse {

Extent VolumePass::extent() const {
  const VolumeMap* map = std::get_if<VolumeMap>(&sampler);
  return map ? map->to : std::get<VolumeFilter>(sampler).to();
}

Chain::Chain(const DrawnVolume& drawn, Role own_role, int channel, DType type, bool is_for_gpu,
             std::vector<int>* pass_of_action)
    : passes{VolumePass(drawn.given.extent)},
      role(own_role),
      measured_numbers(drawn.measured_numbers),
      channel_(channel),
      channels_(drawn.given.channels),
      is_for_gpu_(is_for_gpu) {
  if (!holds_classes(role) && !is_image_type(type)) store();  // as float32, which the kernels take
  for (const auto& [what, only_channel] : drawn.actions) {
    const bool is_own = role == Role::kImage ? only_channel.value_or(channel) == channel
                                             : std::holds_alternative<VolumeMap>(what);
    if (is_own) std::visit([&](const auto& action) { add(action); }, what);
    if (pass_of_action) pass_of_action->push_back(int(passes.size()) - 1);
  }
  make_only_what_is_read();
}

VolumeMap& Chain::plain_view(bool may_turn) {
  const VolumeMap* const last = std::get_if<VolumeMap>(&passes.back().sampler);
  const bool is_plain = last && last->is_view() && passes.back().operations.empty() &&
                        !passes.back().needs_whole_box &&
                        (may_turn || last->affine.rows == Affine3{}.rows);
  if (!is_plain) store();
  VolumePass& pass = passes.back();
  VolumeMap& view = std::get<VolumeMap>(pass.sampler);
  const Box seen = view.reach();
  view.read_only(seen);
  pass.box = pass.box.then(seen);
  return view;
}

void Chain::add(const VolumeMap& map) {
  if (map.kind == VolumeMap::Kind::kResize && !holds_classes(role)) {
    const auto taps = [&](int axis) { return AxisTaps::of_resize(map.from[axis], map.to[axis]); };
    return add(VolumeFilter{{taps(0), taps(1), taps(2)}});
  }
  VolumeMap* const last = std::get_if<VolumeMap>(&passes.back().sampler);
  VolumeMap own = map;
  own.has_own_fill = !map.is_view();
  if (role != Role::kImage) own.fill = 0;  // the step's is in the image's units
  (last && map.is_view() ? *last : plain_view(true)).append(own);
}

void Chain::add(const VolumeFilter& filter) {
  for (int axis = 0; axis < (is_for_gpu_ ? 3 : 1); ++axis) {
    const Extent from = plain_view(false).to;
    VolumeFilter part = filter;
    for (int other = 0; is_for_gpu_ && other < 3; ++other) {
      if (other != axis) part.axes[other] = AxisTaps::of_nothing(from[other]);
    }
    passes.back().sampler = std::move(part);
  }
}

// Noise is a function of where a voxel lies in its pass. So for channels to share it, each must
// make all voxels, in the same order.
void Chain::add(const PixelOp& operation) {
  operation.visit([&]<class Op>(Op op) {
    if constexpr (std::is_same_v<Op, Noise>) {
      op.rect = {0, 0, kMaxVoxels, kMaxVoxels};
      if (!op.is_shared) op.keys[0] = scramble(uint32_t(channel_), op.keys[0], op.keys[1]);
      passes.back().operations.push_back(op);
      if (op.is_shared && channels_ > 1) store(), passes.back().needs_whole_box = true;
    } else {
      passes.back().operations.push_back(op);
    }
  });
}

void Chain::add(Measuring measuring) {
  plain_view(true);
  passes.back().measuring = measuring, passes.back().needs_whole_box = true;
}

void Chain::make_only_what_is_read() {
  VolumePass* reader = nullptr;
  for (VolumePass& pass : passes | std::views::reverse) {
    const auto narrow = [&](auto& sampler) {
      if (reader) sampler.give_only(reader->box), reader->box.first = {};
      if (pass.needs_whole_box) return;
      const Box read = sampler.reach();
      sampler.read_only(read);
      pass.box = pass.box.then(read);
    };
    std::visit(narrow, pass.sampler);
    reader = &pass;
  }
}

}  // namespace augfuse
