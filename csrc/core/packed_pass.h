// What a kernel needs of a `Pass` over one image. It is plain data, as are the tables that it
// points into, so both are uploaded to a GPU as they are.
#pragma once

#include "core/canvas.h"
#include "core/effect.h"
#include "core/packed_map.h"
#include "core/packed_volume.h"
#include "core/pixel_ops.h"
#include "core/tiling.h"

namespace augfuse {

// Where an output pixel's value comes from, before the pixel operations.
enum class Sampling : uint8_t {
  kSamePixel,
  kConvert,  // the same pixel, between float32 and a type that no other kernel computes with
  kResize,
  kConvolve,
  kEffect,
  kBlend,  // the same pixel of two images
  kPaste,  // the same pixel of one of two images, copied in any element type
  kMerge,
  kBicubic,
  kBilinear,
  kNearest,
  kNearestBits,  // copied without conversion or operations, in any element type
  // These sample a volume.
  kTrilinear,
  kVote,  // the class with the most weight, in any element type
  kSeparable,
};

// For the warp kernels. The switch has no default, so a new sampling must say what it is.
AF_INLINE Interpolation interpolation_of(Sampling sampling) {
  switch (sampling) {
    case Sampling::kSamePixel:
    case Sampling::kConvert:
    case Sampling::kConvolve:
    case Sampling::kEffect:
    case Sampling::kBlend:
    case Sampling::kPaste:
    case Sampling::kMerge:
    case Sampling::kNearest:
    case Sampling::kNearestBits:
    case Sampling::kTrilinear:
    case Sampling::kVote:
    case Sampling::kSeparable:
      return Interpolation::kNearest;
    case Sampling::kResize:
    case Sampling::kBilinear:
      return Interpolation::kBilinear;
    case Sampling::kBicubic:
      return Interpolation::kBicubic;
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
  bool is_cubic = false;
  bool is_aliased = false;  // the filter does not widen as the image shrinks
};

// A separable, symmetric filter. Its weights are in the pass's table, about those at `centre_x` and
// `centre_y`. A pass that has one also has a `Resampling`
// to its input's own size, which in a packed pass is never mirrored.
struct Convolution {
  int centre_x = 0, centre_y = 0, radius_x = 0, radius_y = 0;
  // To sharpen, the input's own value is added, and the outermost pixels stay as they are.
  bool sharpens = false;
  float own_weight = 0;
};

struct Blend {
  void* partner = nullptr;  // laid out as the input is
  float own_share = 1;
  // If given, a byte for each pixel. The partner is pasted where it is not 0, and nothing blended.
  const uint8_t* stencil = nullptr;
};

struct PackedPass {
  Image in, out;  // if `out` has fewer channels, it takes the first
  Range maps;     // in the order that positions pass through them: the last step first
  Range operations;
  Range canvas;         // its parts, if the maps sample one. `in` then has no data.
  int canvas_fill = 0;  // where the fill of each channel lies
  int table = 0;        // where the numbers of its operations, filter or merge start
  int first_row = 0;    // if `out` is part of the image that the operations speak of
  int frame = 0;
  int fill_colour = -1;  // where each channel's fill lies, if they differ; the maps' is then 1
  int parts = 0;         // in which an image is measured
  Resampling resampling;
  Convolution convolution;
  Effect effect;
  Blend blend;
  Merging merging;
  Slices slices;
  Measurement measurement;
  float* measured = nullptr;  // the table that the measurement fills
  uint64_t fill_bits = 0;     // for kNearestBits and kVote
  float cubic_slope = 0;      // for kBicubic
  Sampling sampling = Sampling::kSamePixel;
  uint8_t element_size = 1;    // of `in`
  uint8_t reads = kValueOnly;  // all that the operations declare
};

struct Tables {
  const PackedMap* maps;
  const Knot<double>* knots;
  const PixelOp* operations;
  const float* numbers;
  const PackedPart* parts;
};

// Where some values lie, as their pixel operation may ask.
struct Place {
  const PackedPass& pass;
  const Tables& tables;
  int y, channel;

  AF_INLINE int row() const { return pass.first_row + y; }
  AF_INLINE int frame() const { return pass.frame; }
  AF_INLINE const float* table() const { return tables.numbers + pass.table; }
  AF_INLINE const float* measured() const { return pass.measured; }
  AF_INLINE Place after(int channels) const { return {pass, tables, y, channel + channels}; }
};

AF_INLINE float fill_colour_of(const PackedPass& pass, const Tables& tables, int channel) {
  return pass.fill_colour < 0 ? 1 : tables.numbers[pass.fill_colour + channel];
}

// The one interpreter, for both back ends. `pixels` is part of a row, in registers or the L1 cache,
// whose first channel is at `place`. Its transform(op, place) replaces each of its values. Only
// operations that read no more than `kOffered` are compiled in.
template <int kOffered = kAnything, class Pixels>
AF_INLINE void apply_pixel_ops(const Place& place, const Pixels& pixels) {
  const Range range = place.pass.operations;
  AF_KEEP_LOOP
  for (int i = 0; i < range.count; ++i) {
    place.tables.operations[range.first + i].visit([&]<class Op>(const Op& op) {
      if constexpr (!(Op::kReads & ~kOffered)) {
        if constexpr (Op::kReads & kPosition) {
          if (!op.rect.has_row(place.row())) return;
        }
        pixels.transform(op, place);
      }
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
