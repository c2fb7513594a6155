#include "cuda/quad_load.cuh"
#include "cuda/quad_store.cuh"
#include "kernels/effects/jpeg.h"

namespace augfuse {
namespace cuda {

// A square of the planes is 16 of JPEG's blocks. A thread takes one row or one column of a block.
struct JpegPlanesBody : QuadBody {
  static constexpr int kRegisters = 96, kPitch = kSquareSide + 1;
  using Shared = SharedArray<int, kSquareSide * kPitch>;

  AF_INLINE static void run(const Block& block, Shared& samples) {
    const Square square = square_of(block);
    // Calls work(values, x, y) in the threads whose line of eight lies in the square.
    const auto each_line = [&](bool is_row, auto work) {
      block.phase([&](int thread) {
        const int start = thread / kSquareSide * kBlockSide, line = thread % kSquareSide;
        const int x = is_row ? start : line, y = is_row ? line : start;
        if (x >= square.size.width || y >= square.size.height) return;
        const int first = y * kPitch + x, step = is_row ? 1 : kPitch;
        int values[kBlockSide];
        AF_UNROLL
        for (int i = 0; i < kBlockSide; ++i) values[i] = samples[first + i * step];
        work(values, x, y);
        AF_UNROLL
        for (int i = 0; i < kBlockSide; ++i) samples.set(first + i * step, values[i]);
      });
    };
    block.phase([&](int thread) {
      const int x = thread % kSquareSide;
      AF_KEEP_LOOP
      for (int y = thread / kSquareSide; x < square.size.width && y < square.size.height;
           y += kBlockThreads / kSquareSide) {
        samples.set(y * kPitch + x,
                    sample_at(block.afresh().pass, square.left + x, square.top + y));
      }
    });
    each_line(true, [](int (&values)[kBlockSide], int, int) { encode_row(values); });
    each_line(false, [&](int (&values)[kBlockSide], int x, int y) {
      const bool is_chroma = square.top + y >= jpeg_luma_size(block.pass.in.size).height;
      const float* quantisers = numbers_of(block.pass, block.launch.tables) +
                                is_chroma * kBlockSide * kBlockSide + x % kBlockSide;
      quantise_column<float>(values,
                             [=](int i) { return read<float>(quantisers + i * kBlockSide); });
    });
    each_line(true, [](int (&values)[kBlockSide], int, int) { decode_row(values); });
    each_quad(block, square, [&](const Block& block, Quad quad) {
      int bytes[1][kQuad];
      AF_UNROLL
      for (int i = 0; i < kQuad; ++i)
        bytes[0][i] = samples[(quad.y - square.top) * kPitch + quad.x - square.left + i];
      store_quad<uint8_t>(read_record(&block.pass.out), quad, 0, bytes);
    });
  }

 private:
  AF_INLINE static int pixel_at(const PackedPass& pass, const Image& in, int plane, int x, int y) {
    const Levels levels = pass.effect.levels;
    x = lesser(x, in.size.width - 1), y = lesser(y, in.size.height - 1);
    if (in.channels == 1) {
      float grey[1];
      read_one(in, y, x, grey);
      return byte_of(grey[0], levels);
    }
    float values[3];
    read_one(in, y, x, values);
    const int first = byte_of(values[0], levels), last = byte_of(values[2], levels);
    const bool is_bgr = pass.effect.is_bgr;
    return plane_of(plane, is_bgr ? last : first, byte_of(values[1], levels),
                    is_bgr ? first : last);
  }

  AF_INLINE static int sample_at(const PackedPass& pass, int x, int y) {
    const Image in = read_record(&pass.in);
    const Size luma = jpeg_luma_size(in.size);
    const int plane = y < luma.height ? 0 : x < luma.width / 2 ? 1 : 2;
    const int left = plane ? 2 * x - (plane - 1) * luma.width : x;
    const int top = plane ? 2 * lesser(y - luma.height, (in.size.height - 1) / 2) : y;
    int sum = 0;
    AF_KEEP_LOOP
    for (int i = 0; i < (plane ? 4 : 1); ++i)
      sum += pixel_at(pass, in, plane, left + i % 2, top + i / 2);
    return plane ? halved_chroma(sum, x) : sum;
  }
};

struct JpegPixelsBody : QuadBody {
  static constexpr int kRegisters = 128;

  AF_INLINE static void run(const Block& block, Shared&) {
    each_quad(block, square_of(block), [](const Block& block, Quad quad) {
      const PackedPass& pass = block.pass;
      const Image planes = read_record(&pass.in);
      float values[3][kQuad];
      AF_UNROLL
      for (int i = 0; i < kQuad; ++i) {
        const int x = quad.x + lesser(i, quad.pixels - 1);
        int red = read<uint8_t>(planes.at<uint8_t>(quad.y, x)), green = red, blue = red;
        if (pass.out.channels == 3) {
          colour_of(red, chroma_at(planes, pass.out.size, 0, x, quad.y),
                    chroma_at(planes, pass.out.size, 1, x, quad.y), red, green, blue);
        }
        const bool is_bgr = pass.effect.is_bgr;
        const int bytes[] = {is_bgr ? blue : red, green, is_bgr ? red : blue};
        AF_UNROLL
        for (int c = 0; c < 3; ++c)
          values[c][i] = from_share(float(bytes[c]) * (1.0f / 255), pass.effect.levels);
      }
      store_values(block.afresh(), quad, 0, values);
    });
  }

 private:
  AF_INLINE static int chroma_at(const Image& planes, Size size, int plane, int x, int y) {
    const Size luma = jpeg_luma_size(size);
    const ChromaTaps across(x, size.width, smooths_chroma(size)),
        down(y, size.height, smooths_chroma(size));
    const uint8_t* origin = planes.at<uint8_t>(luma.height, plane * luma.width / 2);
    const auto column = [&](int at) {
      return 3 * read<uint8_t>(origin + down.near * planes.stride_y + at) +
             read<uint8_t>(origin + down.far * planes.stride_y + at);
    };
    return doubled_chroma(column(across.near), column(across.far), x);
  }
};

}  // namespace cuda

cuda::Kernel jpeg_planes_cuda_kernel() { return cuda::kernel_of<cuda::JpegPlanesBody>(); }
cuda::Kernel jpeg_pixels_cuda_kernel() { return cuda::kernel_of<cuda::JpegPixelsBody>(); }

}  // namespace augfuse
