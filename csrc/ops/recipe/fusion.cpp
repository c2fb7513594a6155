#include "ops/recipe/fusion.h"

#include <algorithm>

namespace augfuse {
namespace {

// Where the range [begin, end) lies as seen through `axis`.
void move_range(Axis axis, int& begin, int& end) {
  const int a = (begin - axis.first) * axis.step, b = (end - 1 - axis.first) * axis.step;
  begin = std::min(a, b);
  end = std::max(a, b) + 1;
}

// Nearest sampling through this picks the input pixel under each output pixel's centre. The nudge,
// half the least gap between a centre and an edge, settles exact ties upwards. Past about 2000 px,
// float32 can still pick the neighbour of a centre that lies within 1/1000 px of an edge.
Warp stretch(Size from, Size to) {
  const double x = double(from.width) / to.width, y = double(from.height) / to.height;
  const Affine<double> map{x, 0, (x - 1) / 2 + 0.25 / to.width,
                           0, y, (y - 1) / 2 + 0.25 / to.height};
  return {{.affine = map, .frame = from, .border = Border::kReplicate}, {}};
}

bool samples_anew(const Link& link) {
  return std::holds_alternative<Warping>(link.effect) ||
         (std::holds_alternative<Resize>(link.effect) && link.from != link.to);
}

}  // namespace

void Leg::look_through(const Window& window) {
  size = window.size;
  for (Tone& tone : pass.tones) {
    if (tone.kind != Tone::kCutout) continue;
    move_range(window.x, tone.cutout.hole.left, tone.cutout.hole.right);
    move_range(window.y, tone.cutout.hole.top, tone.cutout.hole.bottom);
  }
  if (pass.resampling) {
    pass.resampling->x = pass.resampling->x.then(window.x);
    pass.resampling->y = pass.resampling->y.then(window.y);
  } else if (!pass.warps.empty()) {
    pass.warps.back().look_through(window);
  } else {
    view = view.then(window);
  }
}

DType Leg::prepare_to_keep() {
  if (pass.tones.empty() || pass.tones.back().kind != Tone::kRound) return DType::kFloat32;
  const DType type = pass.tones.back().rounded_type;
  pass.tones.pop_back();
  return type;
}

void Fusion::cut() {
  const Size size = legs_.back().size;
  if (!is_for_mask() && !legs_.back().is_only_a_view()) legs_.push_back({whole(size), {}, size});
}

void Fusion::resize(Size size) {
  if (size == legs_.back().size) return;
  if (is_for_mask()) return add_warp({stretch(legs_.back().size, size), true, size});
  cut();
  legs_.back().pass.resampling = {size, {}, {}};
  legs_.back().size = size;
}

void Fusion::add_warp(const Warping& warping) {
  if (legs_.back().pass.resampling || !legs_.back().pass.tones.empty()) cut();
  Pass& pass = legs_.back().pass;
  pass.nearest = is_for_mask() || (warping.nearest && (pass.warps.empty() || pass.nearest));
  pass.warps.push_back(warping.warp);
  legs_.back().size = warping.size;
}

std::vector<int> Fusion::add(const Chain& chain) {
  std::vector<int> takers;
  for (auto link = chain.links.begin(); link != chain.links.end(); ++link) {
    bool rounds = false;
    if (const auto* window = std::get_if<Window>(&link->effect)) {
      legs_.back().look_through(*window);
    } else if (const auto* warping = std::get_if<Warping>(&link->effect)) {
      add_warp(*warping);
    } else if (const auto* resized = std::get_if<Resize>(&link->effect)) {
      resize(resized->size);
      rounds = resized->rounds && samples_anew(*link) && !is_for_mask();
    } else if (!is_for_mask()) {
      legs_.back().pass.tones.push_back(std::get<Tone>(link->effect));
    }
    takers.push_back(static_cast<int>(legs_.size()) - 1);
    if (!rounds) continue;
    legs_.back().pass.tones.push_back({.kind = Tone::kRound, .rounded_type = type_});
    // If another pass is coming anyway, it starts here, just as it would from a cached image.
    if (std::any_of(link + 1, chain.links.end(), samples_anew)) cut();
  }
  return takers;
}

Fusion Fusion::tail() const {
  Fusion last({}, type_);
  last.legs_[0] = legs_.back();
  return last;
}

}  // namespace augfuse
