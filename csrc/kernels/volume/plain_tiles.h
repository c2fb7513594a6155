// Most of a mask is far from any edge between classes. This finds the tiles of the output that can
// only show one class, from blocks of the input that hold only one. Each is looked at when first
// asked for.
#pragma once

#include "cpu/vectors.h"
#include "kernels/volume/neighbours.h"

namespace augfuse::AUGFUSE_SIMD {

template <class T>
class PlainTiles {
 public:
  static constexpr int kSide = 8, kWidth = 16;  // a tile's depth and height, and its width

  struct Finding {
    T value;
    enum : uint8_t { kUnknown, kPlain, kMixed } kind;
  };

  PlainTiles(const PackedPass& pass, const PackedWarp& warp)
      : warp_(warp),
        data_(pass.in.at<T>(0)),
        steps_(pass.in, pass.slices),
        fill_(T(pass.fill_bits)),
        sides_{pass.slices.in_depth, pass.in.size.height, pass.in.size.width},
        tiles_across_(divide_up(pass.out.size.width, kWidth)),
        blocks_(size_t(blocks_along(0)) * blocks_along(1) * blocks_along(2)),
        tiles_(size_t(divide_up(pass.slices.out_height, kSide)) * tiles_across_),
        layer_of_row_(divide_up(pass.slices.out_height, kSide)) {
    memset(blocks_.data(), 0,
           sizeof(Finding) * blocks_along(0) * blocks_along(1) * blocks_along(2));
    memset(layer_of_row_.data(), -1, sizeof(int) * divide_up(pass.slices.out_height, kSide));
  }

  // Those that a row of the output runs through.
  AF_INLINE const Finding* along(int z, int y) {
    const int layer = z / kSide, row = y / kSide;
    Finding* const tiles = tiles_.data() + size_t(row) * tiles_across_;
    for (int i = 0; layer_of_row_[row] != layer && i < tiles_across_; ++i) {
      tiles[i] = tile_at(layer * kSide, row * kSide, i * kWidth);
    }
    layer_of_row_[row] = layer;
    return tiles;
  }

 private:
  int blocks_along(int axis) const { return divide_up(sides_[axis], kSide); }

  Finding tile_at(int z, int y, int x) {
    int first[3], last[3];
    Finding found = {};
    for (int axis = 0; axis < 3; ++axis) {
      const PackedWarp::Form form = warp_.places[axis];
      const float half = (kSide - 1) / 2.0f, half_width = (kWidth - 1) / 2.0f;
      const float centre = form(z + half, y + half, x + half_width);
      float reach = (magnitude(form.z) + magnitude(form.y)) * half + magnitude(form.x) * half_width;
      for (int i = 0; i < warp_.wave_count; ++i) reach += magnitude(warp_.waves[i].shift[axis]);
      reach = reach * 1.001f + 0.125f;  // for rounding
      const float end = sides_[axis] - 1;
      if (!(centre - reach >= 0 && centre + reach <= end)) found = {fill_, Finding::kPlain};
      first[axis] = int(clamp_or_low(centre - reach, 0, end)) / kSide;
      last[axis] = int(clamp_or_low(centre + reach + 1, 0, end)) / kSide;
    }
    for (int i = first[0]; i <= last[0]; ++i) {
      for (int j = first[1]; j <= last[1]; ++j) {
        Finding* const row = blocks_.data() + (size_t(i) * blocks_along(1) + j) * blocks_along(2);
        for (int k = first[2]; k <= last[2]; ++k) {
          if (!row[k].kind) row[k] = block_at(i * kSide, j * kSide, k * kSide);
          if (!found.kind) found = row[k];
          if (row[k].kind == Finding::kMixed || row[k].value != found.value)
            return {0, Finding::kMixed};
        }
      }
    }
    return found;
  }

  Finding block_at(int z, int y, int x) const {
    const T* const corner = data_ + steps_.to_voxel(z, y, x);
    const int width = lesser(+kSide, sides_[2] - x), height = lesser(+kSide, sides_[1] - y);
    const bool takes_words = width == kSide && steps_.strides[2] == 1;
    const uint64_t word = *corner * (~uint64_t{} / T(~T{}));
    uint64_t differences = 0;
    for (int i = 0; i < lesser(+kSide, sides_[0] - z); ++i) {
      for (int j = 0; j < height; ++j) {
        const T* const row = corner + steps_.to_voxel(i, j, 0);
        if (takes_words) {
          for (size_t k = 0; k < kSide; k += 8 / sizeof(T))
            differences |= load<uint64_t>(row + k) ^ word;
        } else {
          for (int k = 0; k < width; ++k) differences |= row[k * steps_.strides[2]] ^ *corner;
        }
      }
    }
    return {*corner, differences ? Finding::kMixed : Finding::kPlain};
  }

  const PackedWarp& warp_;
  const T* const data_;
  const VoxelSteps steps_;
  const T fill_;
  const int sides_[3], tiles_across_;
  const Buffer<Finding> blocks_, tiles_;  // the second for one layer of each row
  const Buffer<int> layer_of_row_;
};

}  // namespace augfuse::AUGFUSE_SIMD
