#include "kernels/pointwise/direct.h"

#include "cpu/extremes.h"
#include "cpu/gather.h"
#include "cpu/runs.h"
#include "cpu/shuffles.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// Notes what the loops load, for a `Watch`. It costs too little to need loops without it. Unsigned
// types are never watched.
template <class In>
AF_INLINE Floats noted(Floats values, Extremes& seen) {
  if constexpr (!std::is_unsigned_v<In>) seen.add(values);
  return values;
}

template <class In, class Out, class Op>
void transform_runs(const PackedPass& pass, Runs runs, const Op op, Extremes& seen) {
  for_each_run(pass, runs, [op, &seen](char* input, char* output, int64_t count) {
    const In* from = reinterpret_cast<const In*>(input);
    Out* to = reinterpret_cast<Out*>(output);
    Extremes first = seen, second;
    in_steps(count, 2 * kLanes, [&](int64_t at) __attribute__((always_inline)) {
      store_two(to + at, op(noted<In>(load_pixels(from + at), first)),
                op(noted<In>(load_pixels(from + at + kLanes), second)));
    });
    first.add(second);
    seen = first;
  });
}

// Three vectors of packed RGB hold a whole number of pixels, so the scales repeat.
template <class In, class Out>
void scale_packed_rgb(const Image in, const Image out, const Scale (&scales)[3], Extremes& seen) {
  Floats slopes[3], offsets[3];
  Extremes own[3];
  for (int i = 0; i < 3 * kLanes; ++i) {
    slopes[i / kLanes][i % kLanes] = scales[i % 3].slope;
    offsets[i / kLanes][i % kLanes] = scales[i % 3].offset;
  }
  for (int y = 0; y < out.size.height; ++y) {
    const In* from = in.at<In>(y);
    Out* to = out.at<Out>(y);
    in_steps(3 * out.size.width, 3 * kLanes, [&](int64_t at) __attribute__((always_inline)) {
      AF_UNROLL
      for (int v = 0; v < 3; ++v) {
        const Floats values = noted<In>(load_pixels(from + at + v * kLanes), own[v]);
        store_pixels(to + at + v * kLanes, slopes[v] * values + offsets[v]);
      }
    });
  }
  for (const Extremes& each : own) seen.add(each);
}

template <class Out, int direction>
void scale_rgb_into_planes(const Image in, const Image out, const Scale (&given)[3]) {
  const Scale scales[] = {given[0], given[1], given[2]};
  for (int y = 0; y < out.size.height; ++y) {
    const uint8_t* from = in.at<uint8_t>(y);
    Out* to = out.at<Out>(y);
    in_steps(out.size.width, kLanes, [&](int64_t x) __attribute__((always_inline)) {
      Floats rgb[3];
      load_rgb<direction>(from + 3 * direction * x, rgb);
      AF_UNROLL
      for (int c = 0; c < 3; ++c) store_pixels(to + c * out.stride_c + x, scales[c](rgb[c]));
    });
  }
}

template <class T>
AF_INLINE void store_packed(T* to, Floats red, Floats green, Floats blue) {
  if constexpr (sizeof(T) == 1) {
    store_rgb(to, encode<T>(red), encode<T>(green), encode<T>(blue));
  } else {
    store_pixels(to, pack_planes<0>(red, green, blue));
    store_pixels(to + kLanes, pack_planes<1>(red, green, blue));
    store_pixels(to + 2 * kLanes, pack_planes<2>(red, green, blue));
  }
}

// Without the blend and the clamps, which bytes do not need.
void grey_of_bytes(const uint8_t* from, uint8_t* to, int width, bool to_one_channel) {
  const auto grey_at = [=](int64_t x) __attribute__((always_inline)) {
    Floats rgb[3];
    load_rgb<1>(from + 3 * x, rgb);
    return round_to_level<uint8_t>(grey_of(rgb[0], rgb[1], rgb[2]));
  };
  if (to_one_channel) {
    in_steps(width, 2 * kLanes, [=](int64_t x) __attribute__((always_inline)) {
      store_narrowed(to + x, grey_at(x)), store_narrowed(to + x + kLanes, grey_at(x + kLanes));
    });
  } else {
    in_steps(width, kLanes, [=](int64_t x) __attribute__((always_inline)) {
      store_rgb_words(to + 3 * x, grey_at(x) * 0x010101);
    });
  }
}

bool permute_bytes(const Image in, const Image out, const Permute op) {
  if (!in.is_rgb() || !out.is_rgb() || !kCanPickBytes) return false;
  const Words picks = Words(lane_numbers() % 4 * 0x040404) +
                      uint32_t(op.sources[0] | op.sources[1] << 8 | op.sources[2] << 16);
  for (int y = 0; y < out.size.height; ++y) {
    in_steps(out.size.width, kLanes,
             [=, from = in.at<uint8_t>(y),
              to = out.at<uint8_t>(y)](int64_t x) __attribute__((always_inline)) {
               store_rgb_words(to + 3 * x, pick_bytes(Words(load_rgb_words(from + 3 * x)), picks));
             });
  }
  return true;
}

// Over the whole of 16 bits, posterizing only clears the low ones.
bool mask_words(const PackedPass& pass, const Posterize& op) {
  const Runs runs = as_runs(pass);
  const bool is_a_mask = op.black == 0 && op.step * op.bins.count() == 65536;
  if (!is_a_mask || !runs.length) return false;
  for_each_run(pass, runs,
               [keep = uint16_t(-int(op.step))](char* input, char* output, int64_t count) {
                 const auto* from = reinterpret_cast<const uint16_t*>(input);
                 for (int64_t i = 0; i < count; ++i)
                   reinterpret_cast<uint16_t*>(output)[i] = from[i] & keep;
               });
  return true;
}

// From packed RGB to one channel, or to packed RGB.
template <class T>
bool saturate_packed(const Image in, const Image out, const Saturate op, Extremes& seen) {
  const bool to_grey = out.channels == 1 && out.stride_x == 1;
  if (!in.is_rgb() || !(to_grey || out.is_rgb())) return false;
  Extremes own;
  for (int y = 0; y < out.size.height; ++y) {
    const T* from = in.at<T>(y);
    T* to = out.at<T>(y);
    const auto each_vector = [&](auto store_at) __attribute__((always_inline)) {
      in_steps(out.size.width, kLanes, [&](int64_t x) __attribute__((always_inline)) {
        Floats rgb[3];
        load_rgb<1>(from + 3 * x, rgb);
        AF_UNROLL
        for (int c = 0; c < 3; ++c) noted<T>(rgb[c], own);
        op(rgb[0], rgb[1], rgb[2]);
        store_at(x, rgb[0], rgb[1], rgb[2]);
      });
    };
    if (std::is_same_v<T, uint8_t> && op.factor == 0 && op.offset == 0 && op.low <= 0 &&
        op.high >= 255) {
      grey_of_bytes(reinterpret_cast<const uint8_t*>(from), reinterpret_cast<uint8_t*>(to),
                    out.size.width, to_grey);
    } else if (to_grey) {
      each_vector([&](int64_t x, Floats grey, Floats, Floats) { store_pixels(to + x, grey); });
    } else if (op.factor == 0 && std::is_integral_v<T>) {  // a float's channels may differ by NaN
      each_vector([&](int64_t x, Floats grey, Floats, Floats) {
        store_packed(to + 3 * x, grey, grey, grey);
      });
    } else {
      each_vector([&](int64_t x, auto... rgb) { store_packed(to + 3 * x, rgb...); });
    }
  }
  seen = own;
  return true;
}

template <class In, class Out, class Op>
bool transform_as(const PackedPass& pass, const Op& op, const Tables& tables, Extremes& seen) {
  const Image &in = pass.in, &out = pass.out;
  const auto in_channel = [&](int c) { return bound_to(op, Place{pass, tables, 0, c}); };
  if constexpr (Op::kReads == kValueOnly) {
    if (const Runs runs = as_runs(pass); runs.length) {
      transform_runs<In, Out>(pass, runs, in_channel(0), seen);
      return true;
    }
  }
  if (in.stride_x == 1 && out.stride_x == 1) {
    PackedPass plane = pass;
    plane.in.channels = plane.out.channels = 1;
    plane.reads = kValueOnly;
    for (int c = 0; c < in.channels; ++c) {
      plane.in.data = in.at<In>(0, 0, c), plane.out.data = out.at<Out>(0, 0, c);
      transform_runs<In, Out>(plane, as_runs(plane), in_channel(c), seen);
    }
    return true;
  }
  if constexpr (std::is_same_v<decltype(in_channel(0)), Scale>) {
    if (in.channels != 3) return false;
    const Scale scales[] = {in_channel(0), in_channel(1), in_channel(2)};
    if (in.is_rgb() && out.is_rgb()) {
      scale_packed_rgb<In, Out>(in, out, scales, seen);
      return true;
    }
    if constexpr (std::is_same_v<In, uint8_t>) {
      if (out.stride_x != 1 || !(in.is_rgb() || in.is_rgb(-1))) return false;
      (in.is_rgb() ? scale_rgb_into_planes<Out, 1> : scale_rgb_into_planes<Out, -1>)(in, out,
                                                                                     scales);
      return true;
    }
  }
  return false;
}

struct Unchanged {
  static constexpr Reads kReads = kValueOnly;
  AF_INLINE Floats operator()(Floats values) const { return values; }
};

template <class Op, class... Listed>
constexpr bool kIsAmong = (std::is_same_v<Op, Listed> || ...);

// Most keep the type. A scale normalises, nearly always into float32 or float16, or inverts.
template <class In, class Op>
bool transform_from(const PackedPass& pass, const Op& op, const Tables& tables, Extremes& seen) {
  const DType to = pass.out.type;
  if constexpr (std::is_same_v<Op, Posterize> && std::is_same_v<In, uint16_t>) {
    if (to == pass.in.type && mask_words(pass, op)) return true;
  }
  if constexpr (std::is_same_v<Op, Permute> && std::is_same_v<In, uint8_t>) {
    return to == pass.in.type && permute_bytes(pass.in, pass.out, op);
  } else if constexpr (std::is_same_v<Op, Saturate>) {
    return to == pass.in.type && saturate_packed<In>(pass.in, pass.out, op, seen);
  } else if constexpr (kIsAmong<Op, Line, Stretch, AboutMean, Solarize, Posterize>) {
    return to == pass.in.type && transform_as<In, In>(pass, op, tables, seen);
  } else if constexpr (std::is_same_v<Op, Watch> && !std::is_unsigned_v<In>) {
    return to == pass.in.type && transform_as<In, In>(pass, Unchanged{}, tables, seen);
  } else if constexpr (kIsAmong<Op, Scale, ScaleByChannel>) {
    if (to == DType::kFloat32) return transform_as<In, float>(pass, op, tables, seen);
    if constexpr (std::is_same_v<In, uint16_t>) {
      return to == DType::kUInt16 && transform_as<In, In>(pass, op, tables, seen);
    } else if constexpr (std::is_same_v<In, uint8_t>) {
      return to == DType::kFloat16 && transform_as<In, Float16>(pass, op, tables, seen);
    }
  }
  return false;
}

}  // namespace

bool transform_directly(const PackedPass& pass, const Tables& tables) {
  const int count = pass.operations.count;
  if (count == 0 || pass.out.size.width < 2 * kLanes) return false;
  const PixelOp* const operations = tables.operations + pass.operations.first;
  if (count > 1 + operations[0].holds<Watch>()) return false;
  bool is_done = false;
  Extremes seen;
  operations[count - 1].visit([&](const auto& op) {
    with_pixel_type(pass.in.type,
                    [&]<class In>(In) { is_done = transform_from<In>(pass, op, tables, seen); });
  });
  // If anything looks amiss, the spans go over the pass again and say what.
  operations[0].visit([&]<class Op>(const Op& op) {
    if constexpr (std::is_same_v<Op, Watch>) is_done &= seen.suit(op);
  });
  return is_done;
}

}  // namespace augfuse::AUGFUSE_SIMD
