// Resizes kLanes output rows at a time. The vertical filter runs along the rows as they lie in
// memory. Its result is transposed, so that a vector holds one column of those rows and the
// horizontal filter needs no shuffles at any scale; a second transpose gives float planes.
#include "cpu/shuffles.h"
#include "cpu/span.h"
#include "kernels/resample/byte_resizer.h"
#include "kernels/resample/footprint.h"
#include "kernels/resample/resample.h"
#include "kernels/warp/upright.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// Output columns per round. Small, so that the transposed input stays in the L1 cache.
constexpr int kChunkPixels = 512 / kLanes;
// Vectors that share each weight: a cache line of bytes, if the sums fit in registers.
constexpr int kBlockVectors = kLanes == 16 ? 4 : 8;

struct Filter {
  int first, count;
  const float* weights;
};

// The filters of `count` output pixels along one axis.
class Filters {
 public:
  Filters(int count, int input_length, int output_length, const Resampling& how)
      : input_length_(input_length),
        output_length_(output_length),
        max_taps_(most_taps(input_length, output_length, how.is_cubic)),
        how_(how),
        filters_(count),
        weights_(size_t(count) * max_taps_) {}

  void set(int slot, int output_index) {
    const Footprint taps =
        footprint(output_index, input_length_, output_length_, how_.is_cubic, how_.is_aliased);
    float* weights = &weights_[size_t(slot) * max_taps_];
    const float total = taps.total();
    for (int tap = 0; tap < taps.count; ++tap) weights[tap] = taps.weight(tap) / total;
    filters_[slot] = {taps.first, taps.count, weights};
  }
  const Filter& operator[](int slot) const { return filters_[slot]; }

  // At most how many input pixels lie under `outputs` neighbouring output pixels.
  int reach(int outputs) const {
    return lesser(divide_up(outputs * input_length_, output_length_) + max_taps_, input_length_);
  }

 private:
  int input_length_, output_length_, max_taps_;
  Resampling how_;
  Buffer<Filter> filters_;
  Buffer<float> weights_;
};

// sums[i] = the sum over the taps of weight * value(tap, i)
template <int N, class Value>
AF_INLINE void filter_part(const Filter& filter, int begin, int end, Floats (&sums)[N],
                           Value value) {
  AF_UNROLL
  for (int i = 0; i < N; ++i) sums[i] = filter.weights[begin] * value(begin, i);
  for (int tap = begin + 1; tap < end; ++tap) {
    AF_UNROLL
    for (int i = 0; i < N; ++i) sums[i] += filter.weights[tap] * value(tap, i);
  }
}

template <int N, class Value>
AF_INLINE void apply(const Filter& filter, Floats (&sums)[N], Value value) {
  filter_part(filter, 0, lesser(filter.count, kTapsPerPart), sums, value);
  for (int begin = kTapsPerPart; __builtin_expect(begin < filter.count, 0); begin += kTapsPerPart) {
    Floats part[N];
    filter_part(filter, begin, lesser(filter.count, begin + kTapsPerPart), part, value);
    AF_UNROLL
    for (int i = 0; i < N; ++i) sums[i] += part[i];
  }
}

// Filters N vectors of elements down the rows, and writes N * kLanes columns.
template <int N, class Load>
AF_INLINE void filter_block(const Filter* rows, Floats* columns, Load load_at) {
  Floats block[N][kLanes];
  for (int row = 0; row < kLanes; ++row) {
    const Filter& filter = rows[row];
    Floats sums[N];
    apply(filter, sums, [&](int tap, int i) { return load_at(filter.first + tap, i); });
    AF_UNROLL
    for (int i = 0; i < N; ++i) block[i][row] = sums[i];
  }
  for (int i = 0; i < N; ++i) {
    Floats square[kLanes];
    AF_UNROLL
    for (int row = 0; row < kLanes; ++row) square[row] = block[i][row];
    transpose(square);
    AF_UNROLL
    for (int column = 0; column < kLanes; ++column) columns[i * kLanes + column] = square[column];
  }
}

// A row's worth of elements of type T, `stride` apart, in each of the input's rows.
struct Elements {
  const void* start;
  int64_t stride, stride_y;
  int count;
  int rows_ahead;  // to the input of the next round, which is prefetched
};

// Writes the columns [begin, end), and up to kLanes - 1 after them.
template <class T>
void filter_vertically(const Elements& elements, const Filter* rows, int begin, int end,
                       Floats* columns) {
  const T* start = static_cast<const T*>(elements.start);
  const int64_t stride = elements.stride, stride_y = elements.stride_y;
  const int64_t bytes_ahead = elements.rows_ahead * stride_y * int64_t{sizeof(T)};
  int at = begin;
  const auto contiguous = [&](int y, int i) {
    const T* from = start + y * stride_y + at + i * kLanes;
    if (i * kLanes * sizeof(T) % kCacheLine == 0) prefetch_far(from, bytes_ahead);
    return load_pixels(from);
  };
  if (stride == 1) {
    constexpr int kBlock = kBlockVectors * kLanes;
    for (; at + kBlock - kLanes < end && at + kBlock <= elements.count; at += kBlock) {
      filter_block<kBlockVectors>(rows, columns + (at - begin), contiguous);
    }
    for (; at < end && at + kLanes <= elements.count; at += kLanes) {
      filter_block<1>(rows, columns + (at - begin), contiguous);
    }
    if (at < end && elements.count >= kLanes) {
      // The last vector of the row steps back over columns that are already right.
      at = elements.count - kLanes;
      return filter_block<1>(rows, columns + (at - begin), contiguous);
    }
  }
  for (; at < end; at += kLanes) {
    const int count = lesser(kLanes, elements.count - at);
    filter_block<1>(rows, columns + (at - begin), [&](int y, int) {
      T gathered[kLanes] = {};
      for (int i = 0; i < count; ++i) gathered[i] = start[y * stride_y + (at + i) * stride];
      return load_pixels(gathered);
    });
  }
}

// Filters `pixels` outputs of C packed channels into vector `v` of each row's planes.
// `columns` starts at input pixel `origin`.
template <int C>
void filter_horizontally(const Floats* columns, int origin, const Filter* filters, int pixels,
                         Span* spans, int first_plane, int v) {
  Floats filtered[C][kLanes];
  for (int x = 0; x < kLanes; ++x) {
    const Filter& filter = filters[lesser(x, pixels - 1)];
    const Floats* taps = columns + (filter.first - origin) * C;
    Floats sums[C];
    apply(filter, sums, [&](int tap, int c) { return taps[tap * C + c]; });
    AF_UNROLL
    for (int c = 0; c < C; ++c) filtered[c][x] = sums[c];
  }
  for (int c = 0; c < C; ++c) {
    Floats square[kLanes];
    AF_UNROLL
    for (int x = 0; x < kLanes; ++x) square[x] = filtered[c][x];
    transpose(square);
    AF_UNROLL
    for (int row = 0; row < kLanes; ++row) spans[row].planes[first_plane + c][v] = square[row];
  }
}

class Resizer {
 public:
  Resizer(const PackedPass& pass, const Tables& tables)
      : pass_(pass),
        tables_(tables),
        in_(pass.in),
        along_x_(pass.out.size.width, in_.size.width, pass.resampling.size.width, pass.resampling),
        along_y_(kLanes, in_.size.height, pass.resampling.size.height, pass.resampling),
        columns_(size_t(along_x_.reach(kChunkPixels)) * kSpanChannels + 2 * kLanes) {
    for (int i = 0; i < pass.out.size.width; ++i) along_x_.set(i, pass.resampling.x[i]);
    with_pixel_type(in_.type, [&]<class T>(T) { filter_vertically_ = filter_vertically<T>; });
  }

  void resize(int top, int rows) {
    for (int row = 0; row < kLanes; ++row) {
      along_y_.set(row, pass_.resampling.y[top + lesser(row, rows - 1)]);
    }
    const int width = pass_.out.size.width;
    for (int x = 0; x < width; x += kSpanPixels) {
      for (int channel = 0; channel < in_.channels; channel += kSpanChannels) {
        const int pixels = lesser(kSpanPixels, width - x);
        const int channels = lesser(kSpanChannels, in_.channels - channel);
        if (in_.is_packed() && in_.channels <= kSpanChannels) {
          fill_planes(x, pixels, 0, channels);
        } else {
          for (int c = 0; c < channels; ++c) fill_planes(x, pixels, channel + c, 1);
        }
        for (int row = 0; row < rows; ++row) {
          Span& span = spans_[row];
          span.x = x, span.y = top + row, span.pixels = pixels;
          span.first_channel = channel, span.channels = channels;
          finish(pass_, tables_, span, pass_.out);
        }
      }
    }
  }

 private:
  // Fills the spans' planes for `packed` channels that lie side by side in the input.
  void fill_planes(int x, int pixels, int channel, int packed) {
    constexpr decltype(&filter_horizontally<1>) kByChannels[] = {
        filter_horizontally<1>, filter_horizontally<2>, filter_horizontally<3>,
        filter_horizontally<4>};
    const Elements elements{
        in_.advanced(channel * in_.stride_c).data, packed > 1 ? 1 : in_.stride_x, in_.stride_y,
        in_.size.width * packed,
        kLanes * pass_.resampling.y.step * in_.size.height / pass_.resampling.size.height};
    Floats* columns = columns_.data() + kLanes;  // room to step back
    for (int chunk = 0; chunk < pixels; chunk += kChunkPixels) {
      const int count = lesser(kChunkPixels, pixels - chunk);
      const Filter &a = along_x_[x + chunk], &b = along_x_[x + chunk + count - 1];
      const int begin = lesser(a.first, b.first);
      const int end = greater(a.first + a.count, b.first + b.count);
      filter_vertically_(elements, &along_y_[0], begin * packed, end * packed, columns);
      for (int i = chunk; i < chunk + count; i += kLanes) {
        kByChannels[packed - 1](columns, begin, &along_x_[x + i], pixels - i, spans_,
                                channel % kSpanChannels, i / kLanes);
      }
    }
  }

  const PackedPass& pass_;
  const Tables& tables_;
  Image in_;
  Filters along_x_, along_y_;
  Buffer<Floats> columns_;
  decltype(&filter_vertically<float>) filter_vertically_;
  Span spans_[kLanes];
};

}  // namespace

void resample_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  if (resize_bytes(pass, tables, top, bottom) || sample_upright(pass, tables, top, bottom)) return;
  Resizer resizer(pass, tables);
  for (int y = top; y < bottom; y += kLanes) resizer.resize(y, lesser(kLanes, bottom - y));
}

}  // namespace augfuse::AUGFUSE_SIMD
