#include "cpu/span.h"
#include "ops/gamma/byte_table.h"
#include "ops/gamma/tone_kernel.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// The next span counts as the next row, for prefetching.
Image as_row(void* data, DType type, int length) {
  return {data, kSpanPixels, 1, 1, {1, length}, 1, type};
}

// Sends one unbroken run of elements through the job's tone steps.
void convert_run(const Job& job, const Tables& tables, char* from, char* to, int64_t count) {
  const int in_size = info(job.in.type).size, out_size = info(job.out.type).size;
  Span span;
  span.x = span.y = span.first_channel = 0;
  span.channels = 1;
  for (int64_t done = 0; done < count; done += kSpanPixels) {
    span.pixels = static_cast<int>(lesser<int64_t>(kSpanPixels, count - done));
    load_span(as_row(from + done * in_size, job.in.type, span.pixels), span);
    finish(job, tables, span, as_row(to + done * out_size, job.out.type, span.pixels));
  }
}

// Calls body(from, to, count) for each run of the band.
template <class Body>
void for_each_run(const Job& band, Runs runs, Body body) {
  const Image in = band.in, out = band.out;
  const int in_size = info(in.type).size, out_size = info(out.type).size;
  for (int plane = 0; plane < runs.planes; ++plane) {
    for (int row = 0; row < runs.rows; ++row) {
      body(static_cast<char*>(in.data) + (plane * in.stride_c + row * in.stride_y) * in_size,
           static_cast<char*>(out.data) + (plane * out.stride_c + row * out.stride_y) * out_size,
           runs.length);
    }
  }
}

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

void copy_runs(const Job& band, Runs runs) {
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

void tone_runs(const Job& band, const Tables& tables, Runs runs) {
  if (keeps_values(band)) {
    copy_runs(band, runs);
  } else if (band.in.type == DType::kUInt8 && band.out.type == DType::kUInt8) {
    uint8_t table[256];
    for (int level = 0; level < 256; ++level) table[level] = level;
    char* entries = reinterpret_cast<char*>(table);
    convert_run(band, tables, entries, entries, 256);
    for_each_run(band, runs, [&](char* from, char* to, int64_t count) {
      look_up_bytes(table, reinterpret_cast<uint8_t*>(from), reinterpret_cast<uint8_t*>(to), count);
    });
  } else {
    for_each_run(band, runs, [&](char* from, char* to, int64_t count) {
      convert_run(band, tables, from, to, count);
    });
  }
}

// Decoded RGB bytes on their way to planes, unchanged, which need not pass through floats.
bool only_splits_rgb(const Job& job) {
  return keeps_values(job) && job.in.type == DType::kUInt8 && job.in.is_rgb() &&
         job.out.stride_x == 1;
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

void tone_rows(const Job& job, const Tables& tables, int top, int bottom) {
  const int width = job.out.size.width, channels = job.out.channels;
  Job band = job;
  const Window rows{{}, {top}, {bottom - top, width}};
  band.in = job.in.view(rows);
  band.out = job.out.view(rows);
  if (const Runs runs = as_runs(band); runs.length) return tone_runs(band, tables, runs);
  if (only_splits_rgb(job)) {
    for (int y = top; y < bottom; ++y) {
      const auto plane = [&](int channel) { return job.out.at<uint8_t>(y, 0, channel); };
      split_rgb(job.in.at<uint8_t>(y), plane(0), plane(1), plane(2), width);
    }
    return;
  }

  Span span;
  for (span.y = top; span.y < bottom; ++span.y) {
    for (span.x = 0; span.x < width; span.x += kSpanPixels) {
      span.pixels = lesser(kSpanPixels, width - span.x);
      for (span.first_channel = 0; span.first_channel < channels;
           span.first_channel += kSpanChannels) {
        span.channels = lesser(kSpanChannels, channels - span.first_channel);
        load_span(job.in, span);
        finish(job, tables, span, job.out);
      }
    }
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
