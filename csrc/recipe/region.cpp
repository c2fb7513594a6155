#include "recipe/region.h"

#include "core/error.h"
#include "recipe/fusion.h"

namespace augfuse {

Window region_read_by(const DrawnSample& sample) {
  const Fusion fusion(sample, Role::kImage, DType::kUInt8);
  return (fusion.kept.empty() ? fusion.last : fusion.kept[0].pass).reach().unmirrored();
}

Window around(const Window& a, const Window& b) {
  const int left = std::min(a.x.first, b.x.first), top = std::min(a.y.first, b.y.first);
  const int right = std::max(a.x[a.size.width], b.x[b.size.width]);
  const int bottom = std::max(a.y[a.size.height], b.y[b.size.height]);
  return {{left}, {top}, {bottom - top, right - left}};
}

void start_within(const Window& region, DrawnSample& sample) {
  if (region.size == sample.input) return;
  // A window out onto the whole, which the crops that follow bring back inside.
  const Window out{{-region.x.first}, {-region.y.first}, sample.input};
  sample.actions.insert(sample.actions.begin(), Map::of_window(region.size, out));
  if (sample.rounded_action) ++*sample.rounded_action;
  sample.input = region.size;
}

void start_from(Size given, DrawnSample& sample) {
  if (given == sample.input) return;
  auto& actions = sample.actions;
  const Map* first = actions.empty() ? nullptr : std::get_if<Map>(&actions[0]);
  if (first && first->kind == Map::Kind::kResize && first->to == given) {
    actions.erase(actions.begin());
    sample.rounded_action.reset();
    sample.input = given;
    return;
  }
  const Window region = region_read_by(sample);
  require(region.size == given, "the image of sample ", sample.index, " is ", given,
          ", which is neither its stated size, ", sample.input, ", nor the ", region.size,
          " that its draw reads");
  start_within(region, sample);
}

}  // namespace augfuse
