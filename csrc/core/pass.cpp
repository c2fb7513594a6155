#include "core/pass.h"

#include <algorithm>

namespace augfuse {

Interpolation Pass::interpolation() const {
  Interpolation finest = resamples() ? Interpolation::kBilinear : Interpolation::kNearest;
  for (const Map& map : maps()) finest = std::max(finest, map.interpolation);
  return finest;
}

void Pass::look_through(const Window& window) {
  size = window.size;
  for (PixelOp& operation : operations) {
    operation.visit([&]<class Op>(const Op& op) {
      if constexpr (Op::kReads & kPosition) operation = op.through(window);
    });
  }
  const auto narrow = [&](Resampling& resampling) {
    resampling.x = resampling.x.then(window.x);
    resampling.y = resampling.y.then(window.y);
  };
  if (auto* resampling = std::get_if<Resampling>(&sampler)) {
    narrow(*resampling);
  } else if (auto* filtering = std::get_if<Filtering>(&sampler)) {
    narrow(filtering->window);
  } else if (auto* maps = std::get_if<Maps>(&sampler)) {
    maps->back().look_through(window);
  } else {
    view = view.then(window);
  }
}

void Pass::resize(Size to, Interpolation interpolation) {
  sampler = Resampling{to, {}, {}, interpolation == Interpolation::kBicubic};
  size = to;
}

void Pass::convolve(const Convolution& filter) { sampler = Filtering{filter, {size, {}, {}}}; }

bool Pass::can_read_canvas() const {
  if (measured || interpolation() == Interpolation::kBicubic) return false;
  return samples_by<Maps>() ? maps()[0].border != Border::kWrap : bool(samples_by<SamePixel>());
}

bool Pass::can_share_fill_with(const Map& map) const {
  return map.fill == 0 || std::ranges::all_of(maps(), [&](const Map& other) {
           return other.fill == 0 || other.fill_colour == map.fill_colour;
         });
}

void Pass::add(Map map) {
  size = map.to;
  if (!samples_by<Maps>()) sampler = Maps();
  std::get<Maps>(sampler).push_back(std::move(map));
}

}  // namespace augfuse
