// Loads the neighbours of a row's voxels.
#pragma once

#include "cpu/gather.h"
#include "cpu/span.h"
#include "kernels/volume/neighbours.h"

namespace augfuse::AUGFUSE_SIMD {

using Found = Neighbours<Floats>;

AF_INLINE Words gather_two_bytes(const char* base, const uint32_t* offsets) {
  constexpr int kGroup = kLanes < 8 ? kLanes : 8;  // as many as one instruction can insert into
  base = opaque(base);
  uint16_t pairs[kLanes];
  AF_UNROLL
  for (int first = 0; first < kLanes; first += kGroup) {
    Vector<uint16_t, kGroup> group = {};
    AF_UNROLL
    for (int i = 0; i < kGroup; ++i) group[i] = load<uint16_t>(base + offsets[first + i]);
    store(pairs + first, group);
  }
  return Words(load_widened(pairs));
}

// One row of the output.
struct Row {
  const PackedWarp& warp;
  float z, y;
  int left;

  AF_INLINE Floats columns(int v) const {
    return convert<Floats>(lane_numbers() + left + v * kLanes);
  }
  AF_INLINE Found found(int v) const { return Found::of(warp, z, y, columns(v)); }
};

// Loads the bits of each lane's eight neighbours, in pairs if the volume's strides allow it.
template <class T>
class Fetcher {
 public:
  Fetcher(const PackedPass& pass, const PackedWarp& warp)
      : data_(pass.in.at<T>(0)), steps_(pass.in, pass.slices) {
    const auto [height, width] = pass.in.size;
    const int64_t bytes = steps_.to_voxel(pass.slices.in_depth, height, width) * int64_t{sizeof(T)};
    takes_pairs_ = width > 1 && steps_.strides[0] >= 0 && steps_.strides[1] >= 0 &&
                   steps_.strides[2] == 1 && bytes <= INT32_MAX;
    const auto later = [&](int axis) {
      return int(round_to_even(kSlicesAhead * warp.places[axis].z));
    };
    bytes_ahead_ = steps_.to_voxel(later(0), later(1), later(2)) * int64_t{sizeof(T)};
  }

  bool takes_pairs() const { return takes_pairs_; }

  AF_INLINE void fetch(const Found& found, Words (&bits)[8]) const {
    if (!takes_pairs_) return fetch_singly(found.first, bits);
    fetch_pairs(offsets_of(found.first[0], found.first[1], found.first[2]), bits);
  }

  // For vectors well inside: calls take(vector, its bits). Offsets are read back from memory, so
  // all are worked out before the first load. note(vector, axis, distance past the first neighbour)
  // is called meanwhile.
  template <class Note, class Take>
  AF_INLINE void fetch_inside(const Row& row, int first, int end, Note note, Take take) const {
    Ints offsets[kSpanVectors];
    const PackedWarp::Form forms[] = {row.warp.places[0], row.warp.places[1], row.warp.places[2]};
    const Fetcher own = *this;  // which no store can change
    const float z = row.z, y = row.y;
    Floats x = row.columns(first);
    for (int v = first; v < end; ++v, x += float(kLanes)) {
      Ints voxel[3];
      AF_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        const Floats place = forms[axis](z, y, x);
        voxel[axis] = convert<Ints>(place);
        note(v, axis, place - convert<Floats>(voxel[axis]));
      }
      offsets[v] = own.offsets_of(voxel[0], voxel[1], voxel[2]);
    }
    for (int v = first; v < end; ++v) {
      for (int lane = 0; lane < kLanes; lane += 4) {
        prefetch_far(own.data_, own.bytes_ahead_ + reinterpret_cast<const int*>(offsets + v)[lane]);
      }
      Words bits[8];
      own.fetch_pairs(offsets[v], bits);
      take(v, bits);
    }
  }

 private:
  static constexpr int kSlicesAhead = 4;

  AF_INLINE Ints offsets_of(Ints z, Ints y, Ints x) const {
    return (z * int(steps_.strides[0]) + y * int(steps_.strides[1]) + x) * int(sizeof(T));
  }

  AF_INLINE void fetch_pairs(const Ints& offsets, Words (&bits)[8]) const {
    const auto* own = reinterpret_cast<const uint32_t*>(&offsets);
    const auto row = [&](int i) {
      return reinterpret_cast<const char*>(data_ + steps_.to_neighbour(i));
    };
    if constexpr (sizeof(T) == 4) {
      gather_two_words(row(0), row(2), own, bits, bits + 2);
      gather_two_words(row(4), row(6), own, bits + 4, bits + 6);
    } else {
      constexpr uint32_t kBits = 8 * sizeof(T), kOne = (1 << kBits) - 1;
      AF_UNROLL
      for (int i = 0; i < 8; i += 2) {
        const Words pair =
            sizeof(T) == 1 ? gather_two_bytes(row(i), own) : gather_word(row(i), own);
        bits[i] = pair & kOne, bits[i + 1] = pair >> kBits;
      }
    }
  }

  void fetch_singly(const Ints (&first)[3], Words (&bits)[8]) const {
    uint32_t lanes[8][kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const T* from = data_ + steps_.to_voxel(first[0][lane], first[1][lane], first[2][lane]);
      AF_UNROLL
      for (int i = 0; i < 8; ++i) lanes[i][lane] = load_bits(from + steps_.to_neighbour(i));
    }
    memcpy(bits, lanes, sizeof lanes);
  }

  const T* data_;
  VoxelSteps steps_;
  bool takes_pairs_;
  int64_t bytes_ahead_;
};

}  // namespace augfuse::AUGFUSE_SIMD
