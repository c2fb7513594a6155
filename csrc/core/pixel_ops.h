// Pixel operations: what happens to a value between its sampling and its store. Each is written
// once, for a float or a vector of floats, and declares in `kReads` what it needs besides the
// value.
#pragma once

#include "core/colour_ops.h"
#include "core/measured_ops.h"
#include "core/patch_ops.h"
#include "core/plain_variant.h"
#include "core/tone_ops.h"
#include "core/watch.h"

namespace augfuse {

// A GPU tries them in this order, so the commonest come first.
using PixelOp = PlainVariant<Scale, ScaleByChannel, Line, Gamma, Round<uint8_t>, Saturate, ShiftHue,
                             AboutMean, FillRect, Watch, Solarize, Posterize, Stretch, Equalize,
                             ChangeHsv, Permute, FillRectByChannel, Noise, Round<uint16_t>,
                             Round<int16_t>, Round<Float16>, Round<BFloat16>, MeasuredLine>;

template <class Op, class Place>
AF_INLINE auto bound_to(const Op& op, const Place& place) {
  if constexpr (requires { op.at(place); }) {
    return op.at(place);
  } else {
    return op;
  }
}

// `bound` is an operation of type Op, as `bound_to` gives it.
template <class Op, class Bound, class F>
AF_INLINE F evaluate(const Bound& bound, F value, IntLanes<F> x) {
  if constexpr (Op::kReads & kPosition) {
    return bound(value, x);
  } else {
    return bound(value);
  }
}

}  // namespace augfuse
