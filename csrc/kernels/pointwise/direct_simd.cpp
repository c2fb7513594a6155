#include "kernels/pointwise/direct.h"

#include "cpu/runs.h"
#include "cpu/shuffles.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

template <class In, class Out, class Op>
void transform_runs(const PackedPass& pass, Runs runs, const Op op) {
  for_each_run(pass, runs, [op](char* input, char* output, int64_t count) {
    const In* from = reinterpret_cast<const In*>(input);
    Out* to = reinterpret_cast<Out*>(output);
    in_steps(count, 2 * kLanes, [=](int64_t at) __attribute__((always_inline)) {
      store_two(to + at, op(load_pixels(from + at)), op(load_pixels(from + at + kLanes)));
    });
  });
}

// Three vectors of packed RGB hold a whole number of pixels, so the scales repeat.
template <class In, class Out>
void scale_packed_rgb(const Image in, const Image out, const Scale (&scales)[3]) {
  Floats slopes[3], offsets[3];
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
        store_pixels(to + at + v * kLanes,
                     slopes[v] * load_pixels(from + at + v * kLanes) + offsets[v]);
      }
    });
  }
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

// From packed RGB to one channel, or to packed RGB.
template <class T>
bool saturate_packed(const Image in, const Image out, const Saturate op) {
  const bool to_grey = out.channels == 1 && out.stride_x == 1;
  if (!in.is_rgb() || !(to_grey || out.is_rgb())) return false;
  for (int y = 0; y < out.size.height; ++y) {
    const T* from = in.at<T>(y);
    T* to = out.at<T>(y);
    const auto each_vector = [&](auto store_at) __attribute__((always_inline)) {
      in_steps(out.size.width, kLanes, [&](int64_t x) __attribute__((always_inline)) {
        Floats rgb[3];
        load_rgb<1>(from + 3 * x, rgb);
        op(rgb[0], rgb[1], rgb[2]);
        store_at(x, rgb[0], rgb[1], rgb[2]);
      });
    };
    if (to_grey) {
      each_vector([&](int64_t x, Floats grey, Floats, Floats) { store_pixels(to + x, grey); });
    } else if (op.factor == 0 && std::is_integral_v<T>) {  // a float's channels may differ by NaN
      each_vector([&](int64_t x, Floats grey, Floats, Floats) {
        store_packed(to + 3 * x, grey, grey, grey);
      });
    } else {
      each_vector([&](int64_t x, auto... rgb) { store_packed(to + 3 * x, rgb...); });
    }
  }
  return true;
}

template <class In, class Out, class Op>
bool transform_as(const PackedPass& pass, const Op& op, const Tables& tables) {
  const Image &in = pass.in, &out = pass.out;
  const auto in_channel = [&](int c) { return bound_to(op, Place{pass, tables, 0, c}); };
  if constexpr (Op::kReads == kValueOnly) {
    if (const Runs runs = as_runs(pass); runs.length) {
      transform_runs<In, Out>(pass, runs, in_channel(0));
      return true;
    }
  }
  if (in.stride_x == 1 && out.stride_x == 1) {
    PackedPass plane = pass;
    plane.in.channels = plane.out.channels = 1;
    plane.reads = kValueOnly;
    for (int c = 0; c < in.channels; ++c) {
      plane.in.data = in.at<In>(0, 0, c), plane.out.data = out.at<Out>(0, 0, c);
      transform_runs<In, Out>(plane, as_runs(plane), in_channel(c));
    }
    return true;
  }
  if constexpr (std::is_same_v<decltype(in_channel(0)), Scale>) {
    if (in.channels != 3) return false;
    const Scale scales[] = {in_channel(0), in_channel(1), in_channel(2)};
    if (in.is_rgb() && out.is_rgb()) {
      scale_packed_rgb<In, Out>(in, out, scales);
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

}  // namespace

bool transform_directly(const PackedPass& pass, const Tables& tables) {
  if (pass.operations.count != 1 || pass.out.size.width < 2 * kLanes) return false;
  bool is_done = false;
  tables.operations[pass.operations.first].visit([&]<class Op>(const Op& op) {
    // Most keep the type. A scale normalises, nearly always into float32 or float16, or inverts.
    with_pixel_type(pass.in.type, [&]<class In>(In) {
      if constexpr (std::is_same_v<Op, Saturate>) {
        if (pass.out.type == pass.in.type) is_done = saturate_packed<In>(pass.in, pass.out, op);
      } else if constexpr (std::is_same_v<Op, Line> || std::is_same_v<Op, Stretch> ||
                           std::is_same_v<Op, AboutMean> || std::is_same_v<Op, Solarize> ||
                           std::is_same_v<Op, Posterize>) {
        if (pass.out.type == pass.in.type) is_done = transform_as<In, In>(pass, op, tables);
      } else if constexpr (std::is_same_v<Op, Scale> || std::is_same_v<Op, ScaleByChannel>) {
        if (pass.out.type == DType::kFloat32) is_done = transform_as<In, float>(pass, op, tables);
        if (pass.out.type == DType::kUInt16 && pass.in.type == DType::kUInt16)
          is_done = transform_as<uint16_t, uint16_t>(pass, op, tables);
        if (pass.out.type == DType::kFloat16 && sizeof(In) == 1)
          is_done = transform_as<uint8_t, Float16>(pass, op, tables);
      }
    });
  });
  return is_done;
}

}  // namespace augfuse::AUGFUSE_SIMD
