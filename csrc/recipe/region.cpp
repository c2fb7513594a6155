#include "recipe/region.h"

#include "core/error.h"
#include "recipe/fusion.h"

namespace augfuse {

Window region_read_by(const DrawnSample& sample) {
  const Fusion fusion(sample, Role::kImage, DType::kUInt8);
  return (fusion.kept.empty() ? fusion.last : fusion.kept[0].pass).reach().unmirrored();
}

void start_from(Size given, DrawnSample& sample) {
  if (given == sample.input) return;
  auto& actions = sample.actions;
  const Map* first = actions.empty() ? nullptr : std::get_if<Map>(&actions[0]);
  if (first && first->kind == Map::Kind::kResize && first->to == given) {
    actions.erase(actions.begin());
    sample.rounded_action.reset();
  } else {
    const Window region = region_read_by(sample);
    require(region.size == given, "the image of sample ", sample.index, " is ", given,
            ", which is neither its stated size, ", sample.input, ", nor the ", region.size,
            " that its draw reads");
    // A window out onto the whole, which the crops that follow bring back inside.
    const Window out{{-region.x.first}, {-region.y.first}, sample.input};
    actions.insert(actions.begin(), Map::of_window(given, out));
    if (sample.rounded_action) ++*sample.rounded_action;
  }
  sample.input = given;
}

}  // namespace augfuse
