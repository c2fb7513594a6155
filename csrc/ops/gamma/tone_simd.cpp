#include "cpu/span.h"
#include "ops/gamma/byte_table.h"
#include "ops/gamma/tone_kernel.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

constexpr int kRowsAhead = 8;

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
  const Image &in = band.in, &out = band.out;
  const int in_size = info(in.type).size, out_size = info(out.type).size;
  for (int plane = 0; plane < runs.planes; ++plane) {
    for (int row = 0; row < runs.rows; ++row) {
      body(static_cast<char*>(in.data) + (plane * in.stride_c + row * in.stride_y) * in_size,
           static_cast<char*>(out.data) + (plane * out.stride_c + row * out.stride_y) * out_size,
           runs.length);
    }
  }
}

void tone_runs(const Job& band, const Tables& tables, Runs runs) {
  if (keeps_values(band)) {
    const int size = info(band.in.type).size;
    const int64_t from_ahead = kRowsAhead * band.in.stride_y * size;
    const int64_t to_ahead = kRowsAhead * band.out.stride_y * size;
    for_each_run(band, runs, [&](char* from, char* to, int64_t count) {
      // Hardware prefetchers lose track between the short rows of a tile.
      const int64_t bytes = count * size;
      for (int64_t at = 0; runs.rows > 1 && at < lesser<int64_t>(bytes, 2048); at += kCacheLine) {
        prefetch(from + at, from_ahead);
        prefetch(to + at, to_ahead);
      }
      memcpy(to, from, bytes);
    });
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

}  // namespace

void tone_rows(const Job& job, const Tables& tables, int top, int bottom) {
  const int width = job.out.size.width, channels = job.out.channels;
  Job band = job;
  const Window rows{{}, {top}, {bottom - top, width}};
  band.in = job.in.view(rows);
  band.out = job.out.view(rows);
  if (const Runs runs = as_runs(band); runs.length) return tone_runs(band, tables, runs);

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
