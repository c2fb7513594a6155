// Levels are held in 256ths, and weights in 65536ths. As in the float resizer, the vertical filter
// runs along the rows in memory, and the horizontal one on their transpose, where a vector is one
// column of as many rows as it has lanes.
#include "kernels/resample/byte_resizer.h"

#include <optional>

#include "cpu/prefetch.h"
#include "cpu/shorts.h"
#include "kernels/copy/copy.h"
#include "kernels/pointwise/pointwise.h"
#include "kernels/resample/footprint.h"
#include "kernels/resample/resample.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

constexpr int kRows = kShortLanes, kBlock = sizeof(Shorts);
constexpr int kFewestBytes = 64;  // in a row of all channels; narrower images gain nothing
constexpr int kMostChannels = 4;
// Each tap rounds down by up to 1/256 of a level, and half of that is added back. With this many on
// both axes, the sum is within 0.4 levels before its own rounding.
constexpr int kMostTaps = 96;
// Of input, in each round, so that its rows and their transpose stay in the L1 or L2 cache.
constexpr int kSegmentBytes = 1024;

struct Filter {
  int first, count;
  const uint32_t* weights;  // each twice over, since 32 bits broadcast straight from memory

  AF_INLINE Shorts weight(int tap) const { return Shorts(splat<Words>(weights[tap])); }
};

// Rounding the running sum makes the weights add up exactly.
AF_INLINE Filter make_filter(int index, int input_length, int output_length, bool is_aliased,
                             uint32_t* weights) {
  const Footprint taps = footprint(index, input_length, output_length, false, is_aliased);
  float total = 0, running = 0;
  for (int tap = 0; tap < taps.count; ++tap) total += taps.weight(tap);
  const float scale = 65536 / total;
  for (int tap = 0, before = 0; tap < taps.count; ++tap) {
    running += taps.weight(tap);
    const int after = lesser(int(running * scale + 0.5f), 65536);
    weights[tap] = uint32_t(lesser(after - before, 65535)) * 0x10001;
    before = after;
  }
  return {taps.first, taps.count, weights};
}

// N blocks of one output row, as the levels of their even and odd bytes.
template <int N>
AF_INLINE void filter_down(const uint8_t* from, int64_t stride, const Filter& filter, Shorts* to) {
  Shorts sums[2 * N];
  AF_UNROLL
  for (int i = 0; i < 2 * N; ++i) sums[i] = splat<Shorts>(uint16_t(filter.count / 2));
  for (int tap = 0; tap < filter.count; ++tap, from += stride) {
    const Shorts weight = filter.weight(tap);
    AF_UNROLL
    for (int i = 0; i < N; ++i) {
      const Shorts bytes = load<Shorts>(from + i * kBlock);
      sums[2 * i] += multiply_high(bytes << 8, weight);
      sums[2 * i + 1] += multiply_high(bytes & 0xff00, weight);
    }
  }
  AF_UNROLL
  for (int i = 0; i < 2 * N; ++i) to[i * kRows] = sums[i];
}

// The input of the next rows, which is fetched a little at a time while these are worked on. An
// image that is not in the cache would otherwise stall every first touch.
class Ahead {
 public:
  Ahead() = default;
  Ahead(const uint8_t* row, int64_t stride, int rows, int bytes)
      : row_(row), stride_(stride), rows_(rows), bytes_(bytes) {}

  AF_INLINE void fetch(int lines) {
    for (; lines > 0 && rows_ > 0; --lines) {
      prefetch_far(row_, at_);
      if ((at_ += kCacheLine) >= bytes_ + kCacheLine - 1) at_ = 0, row_ += stride_, --rows_;
    }
  }

 private:
  const uint8_t* row_ = nullptr;
  int64_t stride_ = 0;
  int rows_ = 0, bytes_ = 0, at_ = 0;
};

class ByteResizer {
 public:
  // `in` is packed or has one channel, and is read forwards.
  ByteResizer(const Image& in, const Resampling& resampling, int width)
      : in_(in),
        resampling_(resampling),
        width_(width),
        taps_x_(most_taps(in.size.width, resampling.size.width)),
        taps_y_(most_taps(in.size.height, resampling.size.height)),
        most_bytes_(lesser(kSegmentBytes + taps_x_ * in.channels,
                           greater(in.size.width * in.channels, +kBlock))),
        plane_pitch_(divide_up(width, kBlock) * kBlock),
        filters_(width + kRows),
        weights_(size_t(width) * taps_x_ + kRows * taps_y_),
        rows_(divide_up(most_bytes_, kBlock) * kBlock),
        columns_(most_bytes_ + kBlock),
        results_(size_t(plane_pitch_) * in.channels) {
    // In the order of the input. A mirrored output is written backwards.
    const int lowest = lesser(resampling.x[0], resampling.x[width - 1]);
    for (int i = 0; i < width; ++i) {
      filters_[i] = make_filter(lowest + i, in.size.width, resampling.size.width,
                                resampling.is_aliased, &weights_[size_t(i) * taps_x_]);
    }
  }

  void start_rows(int top, int rows) {
    rows_used_ = rows;
    for (int row = 0; row < rows; ++row) {
      filters_[width_ + row] =
          make_filter(resampling_.y[top + row], in_.size.height, resampling_.size.height,
                      resampling_.is_aliased, &weights_[size_t(width_) * taps_x_ + row * taps_y_]);
    }
  }

  // `out` has those rows, of packed pixels or of planes.
  void resize(const Image& in, const Image& out) {
    const int channels = in_.channels;
    const Rows input = readable_rows(in);
    const bool is_packed = out.is_packed();
    look_ahead(in);
    for (int x = 0; x < width_;) {
      const int begin = filters_[x].first * channels;
      const auto end_of = [&](int i) { return (filters_[i].first + filters_[i].count) * channels; };
      int next = x + 1;
      while (next < width_ && end_of(next) - begin <= most_bytes_) ++next;
      const Shorts* columns = filter_segment(input, begin, end_of(next - 1));
      constexpr decltype(&ByteResizer::filter_across<1>) kByChannels[] = {
          &ByteResizer::filter_across<1>, &ByteResizer::filter_across<2>,
          &ByteResizer::filter_across<3>, &ByteResizer::filter_across<4>};
      (this->*kByChannels[channels - 1])(columns, x, next, is_packed);
      x = next;
    }
    if (is_packed)
      return store_rows(results_.data(), width_ * channels, out.at<uint8_t>(0), out.stride_y);
    for (int c = 0; c < channels; ++c) {
      store_rows(&results_[size_t(c) * plane_pitch_], width_, out.at<uint8_t>(0, 0, c),
                 out.stride_y);
    }
  }

 private:
  struct Rows {
    const uint8_t* data;  // of row `first`
    int64_t stride;
    int first;
  };

  void look_ahead(const Image& in) {
    const Filter &a = filters_[width_], &b = filters_[width_ + rows_used_ - 1];
    const int next = b.first + b.count, rows = lesser(b.first - a.first + 2, in.size.height - next);
    const int left = filters_[0].first,
              right = filters_[width_ - 1].first + filters_[width_ - 1].count;
    if (rows <= 0 || !in.is_packed()) return;
    ahead_ = {in.at<uint8_t>(next, left), in.stride_y, rows, (right - left) * in.channels};
  }

  // Rows that are strided, or shorter than a block, are copied first. So every layout takes the
  // same arithmetic.
  Rows readable_rows(const Image& in) {
    const int bytes = in.size.width * in.channels;
    if (in.is_packed() && bytes >= kBlock) return {in.at<uint8_t>(0), in.stride_y, 0};
    const Filter &a = filters_[width_], &b = filters_[width_ + rows_used_ - 1];
    const int top = lesser(a.first, b.first),
              bottom = greater(a.first + a.count, b.first + b.count);
    const int pitch = greater(bytes, +kBlock);
    if (!copy_) {
      const int most_rows = lesser(kRows * taps_y_, in.size.height);
      copy_.emplace(size_t(most_rows) * pitch);
    }
    for (int y = top; y < bottom; ++y) {
      uint8_t* const to = copy_->data() + size_t(y - top) * pitch;
      const uint8_t* const from = in.at<uint8_t>(y);
      store(to, Shorts{});
      if (in.is_packed()) {
        memcpy(to, from, bytes);
      } else {
        for (int64_t x = 0, stride = in.stride_x; x < bytes; ++x) to[x] = from[x * stride];
      }
    }
    return {copy_->data(), pitch, top};
  }

  // Filters the bytes [begin, end) of each row down. Returns the column of `begin`.
  const Shorts* filter_segment(const Rows& input, int begin, int end) {
    // The last block steps back, and a short segment grows, to stay within the row.
    const int first = lesser(begin, greater(in_.size.width * in_.channels - kBlock, 0));
    const int bytes = greater(end - first, kBlock), blocks = divide_up(bytes, kBlock);
    const int64_t stride = input.stride;
    for (int row = 0; row < rows_used_; ++row) {
      const Filter filter = filters_[width_ + row];
      const uint8_t* from = input.data + (filter.first - input.first) * stride + first;
      int block = 0;
      ahead_.fetch(4);
      for (; block + 4 < blocks; block += 4) {
        filter_down<4>(from + block * kBlock, stride, filter, &rows_[block * kBlock + row]);
      }
      for (; block < blocks; ++block) {
        filter_down<1>(from + lesser(block * kBlock, bytes - kBlock), stride, filter,
                       &rows_[block * kBlock + row]);
      }
    }
    for (int half = 0; half < 2 * blocks; ++half) {
      Shorts* to = &columns_[lesser(half / 2 * kBlock, bytes - kBlock) + half % 2];
      const Shorts* from = &rows_[half * kRows];
      ahead_.fetch(3);
      transpose_shorts([=](int row) { return from[row]; },
                       [=](int column, Shorts levels) { to[2 * column] = levels; });
    }
    return &columns_[begin - first];
  }

  template <int C>
  void filter_across(const Shorts* columns, int begin, int end, bool is_packed) {
    const int origin = filters_[begin].first;
    const int64_t by_channel = is_packed ? 1 : plane_pitch_,
                  by_pixel = (is_packed ? C : 1) * resampling_.x.step;
    Shorts* to =
        results_.data() + (resampling_.x.step > 0 ? begin : begin - (width_ - 1)) * by_pixel;
    for (int x = begin; x < end; ++x, to += by_pixel) {
      if (x % 4 == 0) ahead_.fetch(4);
      const Filter filter = filters_[x];
      const Shorts* from = columns + (filter.first - origin) * C;
      Shorts sums[C];
      AF_UNROLL
      for (int c = 0; c < C; ++c) sums[c] = splat<Shorts>(uint16_t(128 + filter.count / 2));
      for (int tap = 0; tap < filter.count; ++tap, from += C) {
        const Shorts weight = filter.weight(tap);
        AF_UNROLL
        for (int c = 0; c < C; ++c) sums[c] += multiply_high(from[c], weight);
      }
      AF_UNROLL
      for (int c = 0; c < C; ++c) to[c * by_channel] = sums[c];
    }
  }

  // Two neighbouring columns of bytes are transposed as one of 16 bits.
  void store_rows(const Shorts* columns, int bytes, uint8_t* to, int64_t stride) const {
    const int rows = rows_used_, length = lesser(bytes, kBlock);
    for (int block = 0; block < bytes; block += kBlock) {
      const int at = lesser(block, bytes - length);
      const auto pair = [=](int i) {
        return columns[at + 2 * i] >> 8 | (columns[at + 2 * i + 1] & 0xff00);
      };
      if (rows == kRows && length == kBlock) {
        transpose_shorts(pair,
                         [=](int row, Shorts levels) { store(to + row * stride + at, levels); });
        continue;
      }
      Shorts whole[kRows];
      transpose_shorts(pair, [&](int row, Shorts levels) { whole[row] = levels; });
      for (int row = 0; row < rows; ++row) memcpy(to + row * stride + at, &whole[row], length);
    }
  }

  const Image in_;
  const Resampling resampling_;
  const int width_, taps_x_, taps_y_, most_bytes_, plane_pitch_;
  int rows_used_ = 0;
  Ahead ahead_;
  Buffer<Filter> filters_;  // of the columns, then of the rows in hand
  Buffer<uint32_t> weights_;
  Buffer<Shorts> rows_, columns_, results_;
  std::optional<Buffer<uint8_t>> copy_;
};

}  // namespace

bool resize_bytes(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  // What remains of the pass once its input has been resized and rounded.
  PackedPass rest = pass;
  rest.sampling = Sampling::kSamePixel;
  const bool rounds =
      pass.operations.count && tables.operations[pass.operations.first].holds<Round<uint8_t>>();
  if (rounds) rest.operations = {pass.operations.first + 1, pass.operations.count - 1};
  if (pass.in.type != DType::kUInt8 || !(rounds || keeps_values(pass))) return false;
  if (pass.resampling.is_cubic) return false;  // its weights would need a sign

  Image in = pass.in;
  const Resampling& resampling = pass.resampling;
  const int channels = in.channels, width = pass.out.size.width;
  const bool is_packed = in.is_packed() && channels <= kMostChannels;
  if (!is_packed) in.channels = 1;
  const int taps = greater(most_taps(in.size.width, resampling.size.width),
                           most_taps(in.size.height, resampling.size.height));
  if (in.size.width * channels < kFewestBytes || taps > kMostTaps) return false;

  // The resized rows go straight to the output, or else by way of a buffer in the output's layout.
  const bool packs = is_packed && pass.out.is_packed() && pass.out.channels == channels;
  const bool is_direct = keeps_values(rest) && (packs || pass.out.stride_x == 1);
  const Buffer<uint8_t> buffer(is_direct ? 0 : size_t(kRows) * width * channels);
  ByteResizer resizer(in, resampling, width);
  for (int y = top; y < bottom; y += kRows) {
    const Size size{lesser(kRows, bottom - y), width};
    const Image packed{buffer.data(), width * channels, channels, 1, size, channels};
    const Image planar{buffer.data(), width, 1, kRows * width, size, channels};
    const Image target = is_direct ? pass.out.view({{}, {y}, size}) : packs ? packed : planar;
    resizer.start_rows(y, size.height);
    for (int c = 0; c < channels; c += in.channels) {
      Image part = target.advanced(c * target.stride_c);
      part.channels = in.channels;
      resizer.resize(in.advanced(c * in.stride_c), part);
    }
    if (is_direct) continue;
    rest.in = target;
    rest.out = pass.out.view({{}, {y}, size});
    rest.first_row = y;
    pointwise_rows(rest, tables, 0, size.height);
  }
  return true;
}

}  // namespace augfuse::AUGFUSE_SIMD
