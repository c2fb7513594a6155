#include "kernels/warp/picking.h"

#include <algorithm>
#include <span>
#include <vector>

namespace augfuse {
namespace {

constexpr int kFill = -1;

std::span<const PackedMap> maps_of(const PackedPass& pass, const Tables& tables) {
  return {tables.maps + pass.maps.first, size_t(pass.maps.count)};
}

// The input column or row that an output's shows, or kFill. It rounds as the warp kernels do.
template <bool is_column>
int source_of(std::span<const PackedMap> maps, int index) {
  float at = float(index), cover = 1;
  int extent = 0;
  for (const PackedMap& map : maps) {
    float x = at, y = at;
    map.affine.as<float>().apply(x, y);
    extent = is_column ? map.from.width : map.from.height;
    at = confine(is_column ? x : y, extent, map.border, true, cover);
  }
  return cover == 0 ? kFill : nearest_pixel(at, extent);
}

template <class T>
void gather(const T* __restrict from, const int64_t* offsets, T* __restrict to, int64_t stride,
            int count) {
  int x = 0;
  for (; stride == 1 && x + 8 <= count; x += 8) {
    AF_UNROLL
    for (int i = x; i < x + 8; ++i) to[i] = from[offsets[i]];
  }
  for (; x < count; ++x) to[x * stride] = from[offsets[x]];
}

template <class T>
void pick_as(const PackedPass& pass, std::span<const PackedMap> maps, int top, int bottom) {
  const Image in = pass.in, out = pass.out;
  const int width = out.size.width;
  const T fill = static_cast<T>(pass.fill_bits);
  std::vector<int64_t> offsets(width), filled;
  for (int x = 0; x < width; ++x) {
    const int column = source_of<true>(maps, x);
    offsets[x] = std::max(column, 0) * in.stride_x;
    if (column == kFill) filled.push_back(x * out.stride_x);
  }
  for (int y = top, previous = 0; y < bottom; ++y) {
    const int row = source_of<false>(maps, y);
    for (int c = 0; c < in.channels; ++c) {
      T* const to = out.at<T>(y, 0, c);
      if (y > top && row == previous && out.stride_x == 1) {
        std::copy_n(to - out.stride_y, width, to);
      } else if (row == kFill) {
        for (int x = 0; x < width; ++x) to[x * out.stride_x] = fill;
      } else {
        gather(in.at<T>(row, 0, c), offsets.data(), to, out.stride_x, width);
        for (const int64_t at : filled) to[at] = fill;
      }
    }
    previous = row;
  }
}

}  // namespace

bool picks_rows_and_columns(const PackedPass& pass, const Tables& tables) {
  const auto is_upright = [](const PackedMap& map) {
    return map.curve == Curve::kNone && !map.knot_count && map.affine.xy == 0 && map.affine.yx == 0;
  };
  return pass.sampling == Sampling::kNearestBits && pass.maps.count > 0 &&
         std::ranges::all_of(maps_of(pass, tables), is_upright);
}

void pick_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  with_element_size(pass.element_size,
                    [&]<class T>(T) { pick_as<T>(pass, maps_of(pass, tables), top, bottom); });
}

}  // namespace augfuse
