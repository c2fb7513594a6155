#include "recipe/fusion.h"

#include <algorithm>
#include <utility>

namespace augfuse {
namespace {

// Picks the input pixel under each output pixel's centre. The nudge, half the least gap between a
// centre and an edge, settles exact ties upwards. Past about 2000 px, float32 can still pick the
// neighbour of a centre that lies within 1/1000 px of an edge.
Map nearest_resize(Size from, Size to) {
  Map map = Map::of_resize(from, to);
  map.affine.x0 += 0.25 / to.width;
  map.affine.y0 += 0.25 / to.height;
  map.interpolation = Interpolation::kNearest;
  return map;
}

bool samples_anew(const std::variant<Map, PixelOp>& action) {
  const Map* map = std::get_if<Map>(&action);
  return map && map->kind != Map::Kind::kWindow;
}

// Makes `writer` store only what `reader` looks at. Any mirroring stays with the reader.
void store_only_what_is_read(Pass& writer, Pass& reader) {
  Window& view = reader.view;
  if (view.size == writer.size) return;
  const Window read = view.unmirrored();
  writer.look_through(read);
  view.x.first -= read.x.first;
  view.y.first -= read.y.first;
}

}  // namespace

Fusion::Fusion(const DrawnSample& sample, Role role, DType type, std::vector<int>* pass_of_action)
    : last(sample.input), role_(role), type_(type) {
  const auto& actions = sample.actions;
  for (size_t i = 0; i < actions.size(); ++i) {
    if (const Map* map = std::get_if<Map>(&actions[i])) {
      add(*map);
    } else if (role == Role::kImage) {
      last.operations.push_back(std::get<PixelOp>(actions[i]));
    }
    if (pass_of_action) pass_of_action->push_back(static_cast<int>(kept.size()));
    if (role != Role::kImage || i != sample.rounded_action) continue;
    round_to_type();
    // If another pass is coming anyway, it starts here, just as it would from a cached image.
    if (std::any_of(actions.begin() + i + 1, actions.end(), samples_anew)) cut();
  }
  if (!kept.empty()) store_only_what_is_read(kept[0].pass, kept.size() > 1 ? kept[1].pass : last);
}

void Fusion::round_to_type() {
  with_pixel_type(type_, [&]<class T>(T) {
    if constexpr (!std::is_same_v<T, float>) last.operations.push_back(Round<T>{});
  });
  rounded_operations_ = last.operations.size();
}

void Fusion::cut() {
  if (role_ == Role::kMask || last.is_only_a_view()) return;
  // Storing in the image's own type does the rounding, in less memory.
  const bool ends_rounded = rounded_operations_ && rounded_operations_ == last.operations.size();
  if (ends_rounded) last.operations.pop_back();
  rounded_operations_ = 0;
  kept.push_back({std::exchange(last, Pass(last.size)), ends_rounded ? type_ : DType::kFloat32});
}

void Fusion::resize(Pass& pass, Size size) const {
  if (role_ == Role::kMask) return pass.add(nearest_resize(pass.size, size));
  pass.resize(size);
}

void Fusion::add(const Map& map) {
  switch (map.kind) {
    case Map::Kind::kWindow:
      return last.look_through(map.window());
    case Map::Kind::kResize:
      cut();
      return resize(last, map.to);
    case Map::Kind::kShift:
    case Map::Kind::kAffine:
    case Map::Kind::kSpline:
      if (last.resampling || !last.operations.empty()) cut();
      last.add(map);
      if (role_ == Role::kMask) last.maps.back().interpolation = Interpolation::kNearest;
      if (role_ == Role::kMap) last.maps.back().fill = 0;  // the step's is in the image's units
  }
}

Pass Fusion::part(const Window& window, std::optional<Size> size) const {
  Pass pass = last;
  pass.look_through(window);
  if (size && size != pass.size) resize(pass, *size);
  return pass;
}

}  // namespace augfuse
