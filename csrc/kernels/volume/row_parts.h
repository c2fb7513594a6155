// Where a row of a linear warp lies well inside the volume, and where wholly beyond it.
#pragma once

#include "core/packed_volume.h"
#include "cpu/span.h"

namespace augfuse::AUGFUSE_SIMD {

// In vectors of a span. Those from `inside` up to `past_inside` need no care for a face, and those
// before `seen` or from `past_seen` on show only the fill.
struct RowParts {
  int seen, inside, past_inside, past_seen;

  AF_INLINE bool is_inside(int v) const { return v >= inside && v < past_inside; }
  AF_INLINE bool is_beyond(int v) const { return v < seen || v >= past_seen; }
};

class RowCutter {
 public:
  // Unless there is a quick way for the inside, all of a row counts as near a face.
  RowCutter(const PackedWarp& warp, bool has_quick_way) : warp_(warp) {
    can_cut_ = has_quick_way && warp.wave_count == 0 && warp.limits[0].low < 0;
    for (int axis = 0; axis < 3; ++axis) {
      const PackedWarp::Limits& limits = warp.limits[axis];
      const float slope = warp.places[axis].x;
      per_place_[axis] = magnitude(slope) < kFlat ? 1 / kFlat : 1 / slope;
      ends_[axis] = limits.last_first + limits.has_second;
    }
  }

  AF_INLINE RowParts cut(float z, float y, const Span& span) const {
    const int vectors = span.vectors();
    if (!can_cut_) return {0, vectors, vectors, vectors};
    Stretch inside{0, float(vectors * kLanes)}, seen = inside;
    AF_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const float start = warp_.places[axis](z, y, float(span.x));
      inside.narrow(kSlack - start, ends_[axis] - kSlack - start, per_place_[axis]);
      seen.narrow(-1 - kSlack - start, warp_.limits[axis].high + kSlack - start, per_place_[axis]);
    }
    if (!(seen.first <= seen.last)) return {vectors, vectors, vectors, vectors};
    const int first = int(seen.first) / kLanes, end = lesser(int(seen.last) / kLanes + 1, vectors);
    if (!(inside.first < inside.last) || ends_[0] == 0 || ends_[1] == 0)
      return {first, end, end, end};
    const int from = lesser(divide_up(int(inside.first) + (inside.first > 0), kLanes), end);
    return {first, from, greater((int(inside.last) + 1) / kLanes, from), end};
  }

 private:
  // The slack covers rounding, and taking a slope below kFlat for that.
  static constexpr float kSlack = 1.0f / 16, kFlat = 1e-5f;

  struct Stretch {
    float first, last;

    AF_INLINE void narrow(float low, float high, float per_place) {
      first = greater(first, lesser(low * per_place, high * per_place));
      last = lesser(last, greater(low * per_place, high * per_place));
    }
  };

  const PackedWarp& warp_;
  bool can_cut_;
  float per_place_[3], ends_[3];
};

}  // namespace augfuse::AUGFUSE_SIMD
