#include "kernels/copy/copy.h"

#include <cstdlib>
#include <optional>

#include "kernels/copy/fill_row.h"

namespace augfuse {
namespace {

constexpr int kBandElements = 1 << 18;

// Output pixels from `start` on, along one axis.
struct Extent {
  int start, length;
  Axis source;
  bool is_fill;
};

// The longest run from `start` that neither wraps around nor crosses the input's edge.
Extent extent_from(int start, int end, Axis shift, int extent, Border border) {
  int first = shift[start];
  if (border == Border::kWrap) first = (first % extent + extent) % extent;
  const int ahead = shift.step > 0 ? first : extent - 1 - first;  // from the edge that it enters by
  const int length = ahead < 0 ? -ahead : ahead < extent ? extent - ahead : end - start;
  return {start, lesser(length, end - start), {first, shift.step}, ahead < 0 || ahead >= extent};
}

}  // namespace

bool is_plain_copy(const PackedPass& pass, const Tables& tables) {
  bool only_fills = true;
  for (int i = 0; i < pass.operations.count; ++i) {
    only_fills &= tables.operations[pass.operations.first + i].holds<FillRect>();
  }
  return only_fills && pass.maps.count == 0 && pass.in.type == pass.out.type &&
         (have_like_rows(pass.in, pass.out) || splits_rgb(pass.in, pass.out));
}

bool is_plain_shift(const PackedPass& pass, const Tables& tables) {
  if (pass.maps.count != 1 || pass.reads & kPosition) return false;
  const PackedMap& map = tables.maps[pass.maps.first];
  return map.is_whole_shift && (map.border == Border::kWrap || map.border == Border::kConstant);
}

bool is_plain_turn(const PackedPass& pass, const Tables& tables) {
  if (!keeps_values(pass)) return false;
  if (pass.maps.count == 0) {
    return std::abs(pass.in.stride_y) == 1 && std::abs(pass.in.stride_x) > 1 &&
           pass.out.stride_x == 1;
  }
  return pass.maps.count == 1 && tables.maps[pass.maps.first].is_quarter_turn &&
         have_like_rows(pass.in, pass.out);
}

void shift_rows(const PackedPass& pass, const Tables& tables, int top, int bottom,
                cpu::Kernel* run_piece) {
  const PackedMap& map = tables.maps[pass.maps.first];
  const Axis along_x{int(map.affine.x0), int(map.affine.xx)},
      along_y{int(map.affine.y0), int(map.affine.yy)};
  const int width = pass.out.size.width;
  std::optional<FillRow> fill;

  // So that a large output is still in the cache when the next piece of its rows is written.
  const int most_rows = greater<int64_t>(kBandElements / (int64_t{width} * pass.out.channels), 16);

  PackedPass piece = pass;
  piece.maps = {};
  if (pass.sampling != Sampling::kNearestBits) piece.sampling = Sampling::kSamePixel;
  for (Extent y{top, 0, {}, false}; (y.start += y.length) < bottom;) {
    y = extent_from(y.start, lesser(bottom, y.start + most_rows), along_y, map.from.height,
                    map.border);
    for (Extent x{0, 0, {}, false}; (x.start += x.length) < width;) {
      x = extent_from(x.start, width, along_x, map.from.width, map.border);
      const Size size{y.length, x.length};
      if (x.is_fill || y.is_fill) {
        if (!fill) fill.emplace(pass, tables, run_piece);
        fill->copy_to({x.start, y.start, x.start + x.length, y.start + y.length});
        continue;
      }
      piece.in = pass.in.view({x.source, y.source, size});
      piece.out = pass.out.view({{x.start}, {y.start}, size});
      run_piece(piece, tables, 0, size.height);
    }
  }
}

}  // namespace augfuse
