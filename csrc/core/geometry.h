// Positions in an image. The centre of the top-left pixel is (0, 0).
#pragma once

#include "core/lanes.h"

namespace augfuse {

struct Point {
  double x, y;
  bool operator==(const Point&) const = default;
};

// (x, y) -> (xx x + xy y + x0, yx x + yy y + y0)
template <class Real>
struct Affine {
  Real xx = 1, xy = 0, x0 = 0, yx = 0, yy = 1, y0 = 0;

  template <class V>
  AF_INLINE void apply(V& x, V& y) const {
    const V mapped_x = (xx * x + xy * y) + x0;
    y = (yx * x + yy * y) + y0;
    x = mapped_x;
  }
  AF_INLINE Point operator()(Point p) const {
    apply(p.x, p.y);
    return p;
  }
  // The map that applies `first` and then this one.
  AF_INLINE Affine after(const Affine& first) const {
    return {xx * first.xx + xy * first.yx,      xx * first.xy + xy * first.yy,
            xx * first.x0 + xy * first.y0 + x0, yx * first.xx + yy * first.yx,
            yx * first.xy + yy * first.yy,      yx * first.x0 + yy * first.y0 + y0};
  }
  Affine inverse() const {
    const Real determinant = xx * yy - xy * yx;
    Affine result{yy / determinant, -xy / determinant, 0, -yx / determinant, xx / determinant, 0};
    result.x0 = -(result.xx * x0 + result.xy * y0);
    result.y0 = -(result.yx * x0 + result.yy * y0);
    return result;
  }
  template <class To>
  AF_INLINE Affine<To> as() const {
    return {To(xx), To(xy), To(x0), To(yx), To(yy), To(y0)};
  }
};

}  // namespace augfuse
