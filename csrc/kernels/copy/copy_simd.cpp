#include "cpu/runs.h"
#include "kernels/copy/copy.h"
#include "kernels/copy/rows.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// For the short rows of a tile, between which hardware prefetchers lose track. Needs a whole line.
AF_INLINE void copy_lines(const char* from, char* to, int64_t bytes, int64_t from_ahead,
                          int64_t to_ahead) {
  const auto copy_line = [&](int64_t at) __attribute__((always_inline)) {
    prefetch(from + at, from_ahead);
    prefetch(to + at, to_ahead);
    AF_UNROLL
    for (int part = 0; part < kCacheLine; part += sizeof(Words)) {
      store(to + at + part, load<Words>(from + at + part));
    }
  };
  for (int64_t at = 0; at < bytes - kCacheLine; at += kCacheLine) copy_line(at);
  copy_line(bytes - kCacheLine);
}

void copy_runs(const PackedPass& band, Runs runs) {
  const int size = info(band.in.type).size;
  const int64_t bytes = runs.length * size;
  if (runs.rows == 1 || bytes < kCacheLine) {
    return for_each_run(band, runs,
                        [=](char* from, char* to, int64_t) { memcpy(to, from, bytes); });
  }
  const int64_t rows_ahead = greater<int64_t>(4, lesser<int64_t>(4096 / bytes, 16));
  const int64_t from_ahead = rows_ahead * band.in.stride_y * size;
  const int64_t to_ahead = rows_ahead * band.out.stride_y * size;
  for_each_run(band, runs, [=](char* from, char* to, int64_t) {
    copy_lines(from, to, bytes, from_ahead, to_ahead);
  });
}

// The first element of each row of `in`, or of each of its planes, is its last in memory.
void mirror_rows(const Image in, const Image out) {
  const int size = info(in.type).size, packed = int(out.stride_x), width = out.size.width;
  const RowMirror mirror(packed * size);
  const int64_t bytes = int64_t{width} * packed * size, rows_ahead = 1 + 4096 / bytes;
  const bool is_large = bytes > 1024;
  for (int c = 0; c < in.channels; c += packed) {
    const char* from =
        static_cast<char*>(in.data) + (c * in.stride_c + (width - 1) * in.stride_x) * size;
    char* to = static_cast<char*>(out.data) + c * out.stride_c * size;
    for (int y = 0; y < out.size.height; ++y) {
      const char* const row = from + y * in.stride_y * size;
      // Hardware prefetchers cannot follow reads that go backwards through rows that go forwards.
      for (int64_t at = 0; is_large && at < bytes; at += kCacheLine) {
        prefetch_far(row + at, rows_ahead * in.stride_y * size);
      }
      mirror(row, to + y * out.stride_y * size, bytes);
    }
  }
}

void split_rows(const Image in, const Image out) {
  const int width = out.size.width;
  const Buffer<uint8_t> mirrored(in.stride_x < 0 ? 3 * width : 0);
  const RowMirror mirror(3);
  for (int y = 0; y < out.size.height; ++y) {
    const uint8_t* from = in.at<uint8_t>(y);
    if (in.stride_x < 0) {
      mirror(in.at<char>(y, width - 1), reinterpret_cast<char*>(mirrored.data()), 3 * width);
      from = mirrored.data();
    }
    split_rgb(from, out.at<uint8_t>(y, 0, 0), out.at<uint8_t>(y, 0, 1), out.at<uint8_t>(y, 0, 2),
              width);
  }
}

void apply_fill(const PackedPass& band, const FillRect& op) {
  const Image& out = band.out;
  const int left = greater(op.rect.left, 0), right = lesser(op.rect.right, out.size.width);
  const int top = greater(op.rect.top - band.first_row, 0);
  const int bottom = lesser(op.rect.bottom - band.first_row, out.size.height);
  if (left >= right || top >= bottom) return;
  fill_rect(out, {left, top, right, bottom},
            RowFill(element_bits(op.fill, out.type), info(out.type).size));
}

}  // namespace

void copy_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  PackedPass band = rows_of(pass, top, bottom);
  band.sampling = Sampling::kSamePixel, band.reads = kValueOnly;
  if (!have_like_rows(band.in, band.out)) {
    split_rows(band.in, band.out);
  } else if (band.in.stride_x < 0) {
    mirror_rows(band.in, band.out);
  } else {
    copy_runs(band, as_runs(band));
  }
  for (int i = 0; i < pass.operations.count; ++i) {
    tables.operations[pass.operations.first + i].visit([&]<class Op>(const Op& op) {
      if constexpr (std::is_same_v<Op, FillRect>) apply_fill(band, op);
    });
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
