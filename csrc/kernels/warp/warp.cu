// Each thread sums all the knots at its own pixels: a GPU's logarithm is one instruction.
#include "cuda/quad.cuh"
#include "kernels/warp/warp.h"

namespace augfuse {
namespace cuda {

// A share of the 1/32 px allowed in all. Past it the sum is taken in float64.
constexpr float kFloatErrorPixels = 1.0f / 40;

// Where a quad samples the input.
struct Positions {
  float x[kQuad], y[kQuad];
  Coverage<float> coverage[kQuad];

  AF_INLINE Positions(const Thread& thread, Quad quad) {
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      x[i] = static_cast<float>(quad.x + lesser(i, quad.pixels - 1));
      y[i] = static_cast<float>(quad.y);
      coverage[i] = Coverage<float>::full();
    }
    const Range maps = thread.pass.maps;
    const bool nearest = interpolation_of(thread.pass.sampling) == Interpolation::kNearest;
    for (int index = maps.first; index < maps.first + maps.count; ++index) {
      const PackedMap& map = thread.launch.tables.maps[index];
      apply(thread.launch, map, index);
      AF_UNROLL
      for (int i = 0; i < kQuad; ++i) coverage[i].confine_to(map, nearest, x[i], y[i]);
    }
  }

  AF_INLINE void apply(const Launch& launch, const PackedMap& map, int index) {
    if (map.float_error <= kFloatErrorPixels) {
      const FloatMaps maps = launch.float_maps[index];
      return map_directly(maps, launch.float_knots + map.first_knot, map.knot_count, x, y);
    }
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      double exact_x[] = {x[i]}, exact_y[] = {y[i]};
      map_directly(map, launch.tables.knots + map.first_knot, map.knot_count, exact_x, exact_y);
      x[i] = static_cast<float>(exact_x[0]);
      y[i] = static_cast<float>(exact_y[0]);
    }
  }
};

template <class T, int C>
struct WarpBody : QuadBody {
  AF_INLINE static void interpolate(const Image& in, int channel, float x, float y,
                                    float (&pixel)[C]) {
    const Taps<float> across = cyclic_taps(x, in.size.width), down = cyclic_taps(y, in.size.height);
    const T *upper = in.at<T>(down.first, 0, channel), *lower = in.at<T>(down.second, 0, channel);
    int64_t left = across.first * in.stride_x, right = across.second * in.stride_x;
    AF_UNROLL
    for (int c = 0; c < C; ++c, left += in.stride_c, right += in.stride_c) {
      pixel[c] =
          bilinear<T>(read_pixel(upper + left), read_pixel(upper + right), read_pixel(lower + left),
                      read_pixel(lower + right), across.weight, down.weight);
    }
  }

  AF_INLINE static void pick(const Image& in, int channel, float x, float y, float (&pixel)[C]) {
    const T* nearest =
        in.at<T>(nearest_pixel(y, in.size.height), nearest_pixel(x, in.size.width), channel);
    AF_UNROLL
    for (int c = 0; c < C; ++c) pixel[c] = read_pixel(nearest + c * in.stride_c);
  }

  AF_INLINE static void run(const Thread& thread, Shared&) {
    const Quad quad = quad_of(thread);
    if (quad.pixels <= 0) return;
    const Positions at(thread, quad);
    const Image in = thread.pass.in;
    const Interpolation interpolation = interpolation_of(thread.pass.sampling);
    const bool has_border = thread.pass.maps.count > 0;

    for (int channel = 0; channel < (C == 1 ? in.channels : C); channel += C) {
      float values[C][kQuad];
      AF_UNROLL
      for (int i = 0; i < kQuad; ++i) {
        float pixel[C];
        switch (interpolation) {
          case Interpolation::kBilinear:
            interpolate(in, channel, at.x[i], at.y[i], pixel);
            break;
          case Interpolation::kNearest:
            pick(in, channel, at.x[i], at.y[i], pixel);
            break;
        }
        AF_UNROLL
        for (int c = 0; c < C; ++c) {
          values[c][i] = has_border ? at.coverage[i].blend(pixel[c]) : pixel[c];
        }
      }
      finish(thread, quad, channel, values);
    }
  }
};

// Sampling::kNearestBits, for elements as wide as T.
template <class T>
struct NearestBitsBody : QuadBody {
  AF_INLINE static void run(const Thread& thread, Shared&) {
    const Quad quad = quad_of(thread);
    if (quad.pixels <= 0) return;
    const Positions at(thread, quad);
    const Image in = thread.pass.in;
    const T fill = static_cast<T>(thread.pass.fill_bits);
    for (int channel = 0; channel < in.channels; ++channel) {
      T bits[1][kQuad];
      AF_UNROLL
      for (int i = 0; i < kQuad; ++i) {
        const T* nearest = in.at<T>(nearest_pixel(at.y[i], in.size.height),
                                    nearest_pixel(at.x[i], in.size.width), channel);
        bits[0][i] = at.coverage[i].cover == 0 ? fill : read<T>(nearest);
      }
      store_quad<T>(thread.pass.out, quad, channel, bits);
    }
  }
};

}  // namespace cuda

cuda::Kernel warp_cuda_kernel(const PackedPass& pass) {
  if (pass.sampling != Sampling::kNearestBits && is_image_type(pass.in.type)) {
    return cuda::kernel_by_pixel<cuda::WarpBody>(pass);
  }
  cuda::Kernel kernel{};
  with_element_size(info(pass.in.type).size, [&](auto bits) {
    kernel = cuda::kernel_of<cuda::NearestBitsBody<decltype(bits)>>();
  });
  return kernel;
}

}  // namespace augfuse
