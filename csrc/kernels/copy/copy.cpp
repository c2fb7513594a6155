#include "kernels/copy/copy.h"

#include <vector>

namespace augfuse {
namespace {

// Output pixels from `start` on, along one axis.
struct Stretch {
  int start, length;
  Axis source;
  bool is_fill;
};

// The longest stretch from `start` that neither wraps around nor crosses the input's edge.
Stretch stretch_from(int start, int end, Axis shift, int extent, Border border) {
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
  const bool has_exact_fill = pass.sampling == Sampling::kNearestBits || map.fill == 0;
  return map.is_whole_shift &&
         (map.border == Border::kWrap || (map.border == Border::kConstant && has_exact_fill));
}

void shift_rows(const PackedPass& pass, const Tables& tables, int top, int bottom,
                cpu::Kernel* run_piece) {
  const PackedMap& map = tables.maps[pass.maps.first];
  const Axis along_x{int(map.affine.x0), int(map.affine.xx)},
      along_y{int(map.affine.y0), int(map.affine.yy)};
  const auto [channels, width] = std::pair(pass.out.channels, pass.out.size.width);

  // One row, laid out as the output's are, serves every row and plane of the fill.
  std::vector<uint64_t> fill_row;
  Image fill = pass.in;
  if (map.border == Border::kConstant) {
    const bool is_packed = pass.out.is_packed();
    with_element_size(info(fill.type).size, [&]<class T>(T) {
      const size_t count = size_t(width) * (is_packed ? channels : 1);
      fill_row.resize(divide_up(count * sizeof(T), sizeof(uint64_t)));
      std::fill_n(reinterpret_cast<T*>(fill_row.data()), count, static_cast<T>(pass.fill_bits));
    });
    fill = {fill_row.data(), 0, is_packed ? channels : 1, is_packed, {}, channels, fill.type};
  }

  PackedPass piece = pass;
  piece.maps = {};
  if (pass.sampling != Sampling::kNearestBits) piece.sampling = Sampling::kSamePixel;
  for (Stretch y{top, 0, {}, false}; (y.start += y.length) < bottom;) {
    y = stretch_from(y.start, bottom, along_y, map.from.height, map.border);
    for (Stretch x{0, 0, {}, false}; (x.start += x.length) < width;) {
      x = stretch_from(x.start, width, along_x, map.from.width, map.border);
      const Size size{y.length, x.length};
      piece.in = x.is_fill || y.is_fill ? fill.view(whole(size))
                                        : pass.in.view({x.source, y.source, size});
      piece.out = pass.out.view({{x.start}, {y.start}, size});
      run_piece(piece, tables, 0, size.height);
    }
  }
}

}  // namespace augfuse
