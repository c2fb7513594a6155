#include "kernels/copy/convert.h"

namespace augfuse {
namespace {

template <class From, class To, class Convert>
void convert_as(const Image in, const Image out, int top, int bottom, Convert convert) {
  for (int channel = 0; channel < in.channels; ++channel) {
    for (int y = top; y < bottom; ++y) {
      const From* from = in.at<From>(y, 0, channel);
      To* to = out.at<To>(y, 0, channel);
      for (int x = 0; x < out.size.width; ++x)
        to[x * out.stride_x] = convert(from[x * in.stride_x]);
    }
  }
}

}  // namespace

void convert_rows(const PackedPass& pass, const Tables&, int top, int bottom) {
  const bool widens = pass.out.type == DType::kFloat32;
  with_other_type(widens ? pass.in.type : pass.out.type, [&]<class T>(T) {
    if (widens) {
      convert_as<ReadAs<T>, float>(pass.in, pass.out, top, bottom,
                                   [](auto x) { return to_float<T>(x); });
    } else {
      convert_as<float, T>(pass.in, pass.out, top, bottom,
                           [](float x) { return from_float<T>(x); });
    }
  });
}

}  // namespace augfuse
