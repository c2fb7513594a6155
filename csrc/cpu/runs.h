// Walks a pass that `as_runs` accepts.
#pragma once

#include "core/packed_pass.h"

namespace augfuse::AUGFUSE_SIMD {

// Calls body(at) for steps of `step` that cover `count`, which is no less than one step. The last
// steps back over elements that are already right.
template <class Body>
AF_INLINE void in_steps(int64_t count, int step, Body body) {
  for (int64_t at = 0; at < count - step; at += step) body(at);
  body(count - step);
}

// The rows [top, bottom) of a pass without maps or a resize.
AF_INLINE PackedPass rows_of(PackedPass pass, int top, int bottom) {
  const Window rows{{}, {top}, {bottom - top, pass.out.size.width}};
  pass.in = pass.in.view(rows);
  pass.out = pass.out.view(rows);
  pass.first_row += top;
  return pass;
}

// Calls body(from, to, count) for each run of the band.
template <class Body>
void for_each_run(const PackedPass& band, Runs runs, Body body) {
  const Image in = band.in, out = band.out;
  const int in_size = info(in.type).size, out_size = info(out.type).size;
  for (int plane = 0; plane < runs.planes; ++plane) {
    for (int row = 0; row < runs.rows; ++row) {
      body(static_cast<char*>(in.data) + (plane * in.stride_c + row * in.stride_y) * in_size,
           static_cast<char*>(out.data) + (plane * out.stride_c + row * out.stride_y) * out_size,
           runs.length);
    }
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
