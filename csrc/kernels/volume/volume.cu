#include "cuda/quad_load.cuh"
#include "cuda/quad_store.cuh"
#include "kernels/volume/neighbours.h"
#include "kernels/volume/volume.h"

namespace augfuse {
namespace cuda {

// Calls take(i, neighbours, the first of them, the steps to the others) for each voxel of a quad.
template <class Take>
AF_INLINE void each_voxel(const Block& block, Quad quad, Take take) {
  const PackedWarp& warp = record_of<PackedWarp>(block.pass, block.launch.tables);
  const VoxelSteps steps(block.pass.in, block.pass.slices);
  const int height = block.pass.slices.out_height, z = unsigned(quad.y) / unsigned(height);
  AF_UNROLL
  for (int i = 0; i < kQuad; ++i) {
    const auto found =
        Neighbours<float>::of(warp, float(z), float(quad.y - z * height), float(quad.x + i));
    take(i, found, steps.to_voxel(found.first[0], found.first[1], found.first[2]), steps);
  }
}

struct TrilinearBody : QuadBody {
  static constexpr int kRegisters = 96;

  AF_INLINE static void run(const Block& block, Shared&) {
    each_quad(block, square_of(block), [](const Block& block, Quad quad) {
      float results[1][kQuad];
      const float fill = record_of<PackedWarp>(block.pass, block.launch.tables).fill;
      with_pixel_type(block.pass.in.type, [&](auto pixel) {
        const auto* data = block.pass.in.template at<decltype(pixel)>(0);
        each_voxel(block, quad, [&](int i, const auto& found, int64_t first, const auto& steps) {
          float values[8];
          AF_UNROLL
          for (int n = 0; n < 8; ++n) values[n] = read_pixel(data + first + steps.to_neighbour(n));
          results[0][i] = found.blend(values, fill);
        });
      });
      finish(block.afresh(), quad, 0, results);
    });
  }
};

template <class T>
struct VoteBody : QuadBody {
  static constexpr int kRegisters = sizeof(T) > 4 ? 128 : 96;
  using Class = std::conditional_t<(sizeof(T) > 4), uint64_t, uint32_t>;

  AF_INLINE static void run(const Block& block, Shared&) {
    each_quad(block, square_of(block), [](const Block& block, Quad quad) {
      Class winners[1][kQuad];
      const Class fill = Class(block.pass.fill_bits);
      const T* data = block.pass.in.template at<T>(0);
      each_voxel(block, quad, [&](int i, const auto& found, int64_t first, const auto& steps) {
        Class classes[8];
        AF_UNROLL
        for (int n = 0; n < 8; ++n) classes[n] = read<T>(data + first + steps.to_neighbour(n));
        winners[0][i] = found.is_contested(classes, fill) ? found.vote(classes, fill) : classes[0];
      });
      store_quad<T>(read_record(pinned(&block.pass.out)), quad, 0, winners);
    });
  }
};

// It takes every tap of all three axes, so it is given a filter one axis at a time.
struct SeparableBody : QuadBody {
  static constexpr int kRegisters = 80;

  AF_INLINE static void run(const Block& block, Shared&) {
    each_quad(block, square_of(block), [](const Block& block, Quad quad) {
      float sums[1][kQuad] = {};
      const float* const numbers = block.launch.tables.numbers;
      const PackedFilter& filter = record_of<PackedFilter>(block.pass, block.launch.tables);
      const auto deep = filter.axes[0], down = filter.axes[1];
      const int height = block.pass.slices.out_height, z = unsigned(quad.y) / unsigned(height);
      const int y = quad.y - z * height;
      AF_KEEP_LOOP
      for (int i = 0; i < deep.count; ++i) {
        AF_KEEP_LOOP
        for (int j = 0; j < down.count; ++j) {
          const float weight = numbers[deep.weights + z * deep.count + i] *
                               numbers[down.weights + y * down.count + j];
          const int64_t row = (int(numbers[deep.firsts + z]) + i) * block.pass.slices.stride +
                              (int(numbers[down.firsts + y]) + j) * block.pass.in.stride_y;
          if (weight != 0) add_row(block, quad, row, weight, sums[0]);
        }
      }
      finish(block.afresh(), quad, 0, sums);
    });
  }

 private:
  AF_INLINE static void add_row(const Block& block, Quad quad, int64_t row, float weight,
                                float (&sums)[kQuad]) {
    const float* const numbers = block.launch.tables.numbers;
    const auto across = record_of<PackedFilter>(block.pass, block.launch.tables).axes[2];
    with_pixel_type(block.pass.in.type, [&](auto pixel) {
      const auto* data = block.pass.in.template at<decltype(pixel)>(0) + row;
      AF_KEEP_LOOP
      for (int tap = 0; tap < across.count; ++tap) {
        AF_UNROLL
        for (int i = 0; i < kQuad; ++i) {
          const int x = quad.x + lesser(i, quad.pixels - 1);
          const float own = numbers[across.weights + x * across.count + tap];
          const int column = int(numbers[across.firsts + x]) + tap;
          if (own != 0)
            sums[i] += weight * own * read_pixel(data + column * block.pass.in.stride_x);
        }
      }
    });
  }
};

}  // namespace cuda

cuda::Kernel trilinear_cuda_kernel() { return cuda::kernel_of<cuda::TrilinearBody>(); }

cuda::Kernel vote_cuda_kernel(const PackedPass& pass) {
  cuda::Kernel kernel;
  with_element_size(pass.element_size, [&](auto element) {
    kernel = cuda::kernel_of<cuda::VoteBody<decltype(element)>>();
  });
  return kernel;
}

cuda::Kernel separable_cuda_kernel() { return cuda::kernel_of<cuda::SeparableBody>(); }

}  // namespace augfuse
