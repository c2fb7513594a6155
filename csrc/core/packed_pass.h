// What a kernel needs of a `Pass` over one image. It is plain data, as are the tables that it
// points into, so both are uploaded to a GPU as they are.
#pragma once

#include "core/packed_map.h"
#include "core/pixel_ops.h"

namespace augfuse {

// Where an output pixel's value comes from, before the pixel operations.
enum class Sampling : uint8_t {
  kSamePixel,
  kConvert,  // the same pixel, between float32 and a type that no other kernel computes with
  kResize,
  kBilinear,
  kNearest,
  kNearestBits,  // copied without conversion or operations, in any element type
};

// For the warp kernels. The switch has no default, so a new sampling must say what it is.
AF_INLINE Interpolation interpolation_of(Sampling sampling) {
  switch (sampling) {
    case Sampling::kSamePixel:
    case Sampling::kConvert:
    case Sampling::kNearest:
    case Sampling::kNearestBits:
      return Interpolation::kNearest;
    case Sampling::kResize:
    case Sampling::kBilinear:
      return Interpolation::kBilinear;
  }
  __builtin_unreachable();
}

struct alignas(8) Range {
  int first = 0, count = 0;
};

// The output is a window, `x` and `y`, on the input resized to `size`. In a packed pass, the
// input is never mirrored from side to side.
struct Resampling {
  Size size;
  Axis x, y;
};

struct PackedPass {
  Image in, out;
  Range maps;  // in the order that positions pass through them: the last step first
  Range operations;
  int table = 0;      // where the operations' numbers start
  int first_row = 0;  // if `out` is part of the image that the operations speak of
  Resampling resampling;
  uint64_t fill_bits = 0;  // for kNearestBits
  Sampling sampling = Sampling::kSamePixel;
  uint8_t element_size = 1;    // of `in`
  uint8_t reads = kValueOnly;  // all that the operations declare
};

struct Tables {
  const PackedMap* maps;
  const Knot<double>* knots;
  const PixelOp* operations;
  const float* numbers;
};

// The one interpreter, for both back ends. `pixels` is part of a row, in registers or the L1 cache.
// It has y(), and transform(op, table), which replaces each of its values.
template <class Pixels>
AF_INLINE void apply_pixel_ops(const PackedPass& pass, const Tables& tables, const Pixels& pixels) {
  for (int i = 0; i < pass.operations.count; ++i) {
    tables.operations[pass.operations.first + i].visit([&](const auto& op) {
      if constexpr (std::decay_t<decltype(op)>::kReads & kPosition) {
        if (!op.touches_row(pass.first_row + pixels.y())) return;
      }
      pixels.transform(op, tables.numbers + pass.table);
    });
  }
}

// A pass in which position and channel do not matter, as unbroken runs of elements.
struct Runs {
  int64_t length = 0;  // 0 if the pass cannot be seen this way
  int rows = 0, planes = 0;
};

AF_INLINE Runs as_runs(const PackedPass& pass) {
  const Image &in = pass.in, &out = pass.out;
  if (pass.sampling != Sampling::kSamePixel || pass.reads != kValueOnly) return {};
  Runs runs{in.size.width, in.size.height, in.channels};
  if (in.is_packed() && out.is_packed()) {
    runs = {runs.length * in.channels, runs.rows, 1};
  } else if (in.stride_x != 1 || out.stride_x != 1) {
    return {};
  }
  if (in.stride_y == runs.length && out.stride_y == runs.length) {
    runs = {runs.length * runs.rows, 1, runs.planes};
    if (in.stride_c == runs.length && out.stride_c == runs.length) {
      runs = {runs.length * runs.planes, 1, 1};
    }
  }
  return runs;
}

// Whether a pass moves its elements unchanged.
AF_INLINE bool keeps_values(const PackedPass& pass) {
  return pass.operations.count == 0 && pass.in.type == pass.out.type;
}

}  // namespace augfuse
