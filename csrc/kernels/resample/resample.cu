// Separable: a block filters its rows downwards into a strip of shared memory, and then across it.
// A footprint that is wider than the strip takes several strips, so any scale works.
#include "cuda/quad_load.cuh"
#include "cuda/quad_store.cuh"
#include "kernels/resample/footprint.h"
#include "kernels/resample/resample.h"

namespace augfuse {
namespace cuda {

// What differs between the footprints of an axis.
struct alignas(16) Filter {
  int first, end, offset;
  float scale;
};

// What they have in common.
template <bool kIsCubic>
struct Shape {
  int pitch;
  float radius;

  AF_INLINE Shape(int input_length, int output_length, bool is_aliased)
      : pitch(2 * output_length),
        radius(float(triangle_radius(input_length, output_length, is_aliased))) {}

  // Calls add(start + step * tap, weight) for each tap in [begin, end).
  template <class Add>
  AF_INLINE void each_tap(const Filter& filter, int begin, int end, int start, int step,
                          Add add) const {
    const float peak = radius * filter.scale;
    // An integer, because nvcc 13.0 drops the magnitude of a float that a loop steps evenly.
    int distance = filter.offset + pitch * (begin - filter.first);
    const int past = filter.offset + pitch * (end - filter.first);
    AF_KEEP_LOOP
    for (int at = start + step * begin; distance < past; at += step, distance += pitch) {
      const float length = magnitude(static_cast<float>(distance));
      add(at, kIsCubic ? filter.scale * cubic_weight(quotient(length, radius))
                       : peak - filter.scale * length);
    }
  }
};

enum class Source {
  kRgbBytes,  // packed, and with footprints that need no parts
  kRgb,
  kPlanes,  // any count of channels, one by one
  kHugePlanes,
};

template <Source kSource, bool kIsCubic = false>
struct ResampleBody : QuadBody {
  using FilterShape = Shape<kIsCubic>;
  static constexpr int C = kSource == Source::kRgbBytes || kSource == Source::kRgb ? 3 : 1;
  using Offset = std::conditional_t<kSource == Source::kHugePlanes, int64_t, int>;
  static constexpr int kBytesPerThread = 16, kThreadsPerRowOfBytes = 16;
  static constexpr int kStripColumns = kThreadsPerRowOfBytes * kBytesPerThread / 3;
  // Four more than a multiple of 32, so that the rows of a warp start in different banks.
  static constexpr int kStripPitch = divide_up(kStripColumns * C, 32) * 32 + 4;

  struct Shared {
    SharedArray<Filter, 2 * kSquareSide> filters;  // of the columns, then of the rows
    SharedArray<float, kRowsPerRound * kStripPitch> strip;
    SharedArray<float, C * kQuad * kBlockThreads> totals;  // from one strip to the next
  };
  // The input columns [left, right) of the output rows [top, bottom), counted within the square.
  struct Strip {
    int left, right, top, bottom;
    bool is_first, is_last;
  };

  AF_INLINE static void run(const Block& block, Shared& shared) {
    const Square square = square_of(block);
    block.phase([&](int thread) { find_filter(block.pass, square, thread, shared); });
    const Filter first = shared.filters[0], last = shared.filters[kSquareSide - 1];
    const int begin = lesser(first.first, last.first), end = greater(first.end, last.end);

    for (int channel = 0; channel < channels_of<C>(block.pass); channel += C) {
      AF_KEEP_LOOP
      for (int top = 0; top < square.size.height; top += kRowsPerRound) {
        AF_KEEP_LOOP
        for (int left = begin; left < end; left += kStripColumns) {
          const Strip strip{left,          lesser(left + kStripColumns, end),
                            top,           lesser(top + kRowsPerRound, square.size.height),
                            left == begin, left + kStripColumns >= end};
          block.phase([&](int thread) {
            filter_down(*pinned(&block.pass), channel, strip, thread, shared);
          });
          block.phase([&](int thread) {
            const Quad quad = square.quad(top, thread);
            if (quad.pixels <= 0) return;
            float values[C][kQuad];
            filter_across(*pinned(&block.pass), strip, thread, shared, values);
            if (strip.is_last) finish(block.afresh(), quad, channel, values);
          });
        }
      }
    }
  }

 private:
  AF_INLINE static void find_filter(const PackedPass& pass, const Square& square, int thread,
                                    Shared& shared) {
    if (thread >= 2 * kSquareSide) return;
    const Resampling& to = pass.resampling;
    const bool is_row = thread >= kSquareSide;
    const int index = is_row
                          ? to.y[square.top + lesser(thread - kSquareSide, square.size.height - 1)]
                          : to.x[square.left + lesser(thread, square.size.width - 1)];
    const Footprint taps =
        footprint(index, is_row ? pass.in.size.height : pass.in.size.width,
                  is_row ? to.size.height : to.size.width, kIsCubic, to.is_aliased);
    // Between them, the two filters undo the 2^-149 of `Bytes::tiny`.
    const float gain = kSource != Source::kRgbBytes ? 1 : is_row ? 0x1p100f : 0x1p49f;
    shared.filters.set(
        thread, {taps.first, taps.first + taps.count, taps.offset, quotient(gain, taps.total())});
  }

  // Calls work(filter, where the row starts in the strip) for the rows that fall to this thread.
  template <int kThreadsPerRow, class Work>
  AF_INLINE static void each_row(Strip strip, int thread, const Shared& shared, Work work) {
    AF_KEEP_LOOP
    for (int row = thread / kThreadsPerRow; row < strip.bottom - strip.top;
         row += kBlockThreads / kThreadsPerRow) {
      work(shared.filters[kSquareSide + strip.top + row], row * kStripPitch);
    }
  }

  AF_INLINE static void filter_down(const PackedPass& pass, int channel, Strip strip, int thread,
                                    Shared& shared) {
    const Image in = read_record(&pass.in);
    const FilterShape shape(in.size.height, pass.resampling.size.height,
                            pass.resampling.is_aliased);
    if constexpr (kSource == Source::kRgbBytes) {
      filter_bytes_down(in, shape, strip, thread, shared);
    } else {
      with_pixel_type(in.type, [&](auto pixel) {
        const Elements<decltype(pixel), Offset> elements(in, channel);
        each_row<kWarpThreads>(strip, thread, shared, [&](const Filter& filter, int start) {
          AF_KEEP_LOOP
          for (int x = strip.left + thread % kWarpThreads; x < strip.right; x += kWarpThreads) {
            float sums[C] = {};
            AF_KEEP_LOOP
            for (int begin = filter.first; begin < filter.end; begin += kTapsPerPart) {
              float part[C] = {};
              shape.each_tap(filter, begin, lesser(begin + kTapsPerPart, filter.end), 0, 1,
                             [&](int y, float weight) {
                               AF_UNROLL
                               for (int c = 0; c < C; ++c)
                                 part[c] += weight * read_pixel(elements.at(y, x, c));
                             });
              AF_UNROLL
              for (int c = 0; c < C; ++c) sums[c] += part[c];
            }
            AF_UNROLL
            for (int c = 0; c < C; ++c) shared.strip.set(start + (x - strip.left) * C + c, sums[c]);
          }
        });
      });
    }
  }

  // Channels do not matter on the way down, so a row is read as words.
  AF_INLINE static void filter_bytes_down(const Image& in, const FilterShape& shape, Strip strip,
                                          int thread, Shared& shared) {
    const int first = thread % kThreadsPerRowOfBytes * kBytesPerThread;
    const int count = (strip.right - strip.left) * C - first;
    if (count <= 0) return;
    const Words words(in.data);
    const int stride = static_cast<int>(in.stride_y), origin = words.lead + strip.left * C + first;
    each_row<kThreadsPerRowOfBytes>(strip, thread, shared, [&](const Filter& filter, int start) {
      Wide<float, 4> sums[kBytesPerThread / 4] = {};
      shape.each_tap(
          filter, filter.first, filter.end, origin, stride, [&](int offset, float weight) {
            const Bytes<kBytesPerThread / 4> row(words, offset, lesser(count, +kBytesPerThread));
            AF_UNROLL
            for (int i = 0; i < kBytesPerThread; ++i)
              sums[i / 4].elements[i % 4] += weight * row.tiny(i);
          });
      AF_UNROLL
      for (int i = 0; i < kBytesPerThread / 4; ++i)
        shared.strip.set_run(start + first + 4 * i, sums[i]);
    });
  }

  // Gives the sums over this strip and those before it.
  AF_INLINE static void filter_across(const PackedPass& pass, Strip strip, int thread,
                                      Shared& shared, float (&values)[C][kQuad]) {
    const int start = thread / kQuadsAcross * kStripPitch - strip.left * C;
    const FilterShape shape(pass.in.size.width, pass.resampling.size.width,
                            pass.resampling.is_aliased);
    AF_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      const Filter filter = shared.filters[thread % kQuadsAcross * kQuad + i];
      AF_UNROLL
      for (int c = 0; c < C; ++c) values[c][i] = 0;
      shape.each_tap(filter, greater(filter.first, strip.left), lesser(filter.end, strip.right),
                     start, C, [&](int element, float weight) {
                       AF_UNROLL
                       for (int c = 0; c < C; ++c)
                         values[c][i] += weight * shared.strip[element + c];
                     });
    }
    if (strip.is_first && strip.is_last) return;
    AF_UNROLL
    for (int n = 0; n < C * kQuad; ++n) {
      float& value = values[n / kQuad][n % kQuad];
      if (!strip.is_first) value += shared.totals[n * kBlockThreads + thread];
      shared.totals.set(n * kBlockThreads + thread, value);
    }
  }
};

}  // namespace cuda

cuda::Kernel resample_cuda_kernel(const PackedPass& pass) {
  using namespace cuda;
  const Image& in = pass.in;
  const bool is_cubic = pass.resampling.is_cubic;
  if (!has_small_offsets(in) || in.channels != 3) {
    require_no_colour(pass);
    if (is_cubic) return kernel_of<ResampleBody<Source::kHugePlanes, true>>();
    return has_small_offsets(in) ? kernel_of<ResampleBody<Source::kPlanes>>()
                                 : kernel_of<ResampleBody<Source::kHugePlanes>>();
  }
  const bool has_short_sums =
      most_taps(in.size.height, pass.resampling.size.height, is_cubic) <= kTapsPerPart;
  if (in.type == DType::kUInt8 && in.is_rgb() && has_short_sums) {
    return is_cubic ? kernel_of<ResampleBody<Source::kRgbBytes, true>>()
                    : kernel_of<ResampleBody<Source::kRgbBytes>>();
  }
  return is_cubic ? kernel_of<ResampleBody<Source::kRgb, true>>()
                  : kernel_of<ResampleBody<Source::kRgb>>();
}

}  // namespace augfuse
