#include "cpu/runs.h"
#include "cpu/vectors.h"
#include "kernels/copy/copy.h"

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

// Compilers turn this into byte shuffles.
void split_rgb(const uint8_t* __restrict from, uint8_t* __restrict red, uint8_t* __restrict green,
               uint8_t* __restrict blue, int64_t pixels) {
  for (int64_t x = 0; x < pixels; ++x) {
    red[x] = from[3 * x];
    green[x] = from[3 * x + 1];
    blue[x] = from[3 * x + 2];
  }
}

}  // namespace

void copy_rows(const PackedPass& pass, const Tables&, int top, int bottom) {
  const PackedPass band = rows_of(pass, top, bottom);
  if (const Runs runs = as_runs(band); runs.length) return copy_runs(band, runs);
  for (int y = top; y < bottom; ++y) {
    const auto plane = [&](int channel) { return pass.out.at<uint8_t>(y, 0, channel); };
    split_rgb(pass.in.at<uint8_t>(y), plane(0), plane(1), plane(2), pass.out.size.width);
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
