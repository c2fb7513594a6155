// A pass reads a window on one image, samples it once, changes the values and stores them once.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "core/map.h"
#include "core/packed_pass.h"

namespace augfuse {

// Where the values of a pass come from.
struct SamePixel {};
struct Filtering {
  Convolution convolution;
  Resampling window;  // at the input's own size
};
using Maps = std::vector<Map>;  // one or more, in the order of the steps
using Sampler = std::variant<SamePixel, Resampling, Filtering, Effect, Blend, Merging, Maps>;

struct Pass {
  explicit Pass(Size input) : view(whole(input)), size(input) {}

  Window view;
  bool repeats_channel = false;  // a grey input is read as RGB
  // Taken first, of what `view` was then. Later crops and mirrors do not change it.
  struct Measured {
    Measurement measurement;
    Window window;
  };
  std::optional<Measured> measured;
  Sampler sampler;
  std::vector<PixelOp> operations;
  std::vector<float> table;  // numbers that the operations point into
  Size size;                 // of the output
  // If set, elements are copied bit for bit, and this lies beyond a constant border.
  std::optional<double> exact_fill;

  template <class Kind>
  const Kind* samples_by() const {
    return std::get_if<Kind>(&sampler);
  }
  std::span<const Map> maps() const {
    return samples_by<Maps>() ? std::span(*samples_by<Maps>()) : std::span<const Map>();
  }
  bool is_only_a_view() const { return samples_by<SamePixel>() && operations.empty(); }
  bool resamples() const { return samples_by<Resampling>() || samples_by<Filtering>(); }
  // All of the input that it looks at.
  Window reach() const { return measured ? measured->window : view; }
  bool can_read_canvas() const;
  // The maps of a pass share one colour of fill, or all have a grey one.
  bool can_share_fill_with(const Map& map) const;
  // By nearest only if every map asks for that.
  Interpolation interpolation() const;

  // Crops or mirrors the output, at no cost.
  void look_through(const Window& window);
  // These two are for a pass that is still only a view.
  void resize(Size to, Interpolation interpolation = Interpolation::kBilinear);
  void convolve(const Convolution& filter);
  // For a pass without a resize or operations.
  void add(Map map);
};

}  // namespace augfuse
