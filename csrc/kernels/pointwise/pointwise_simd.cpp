#include "cpu/runs.h"
#include "cpu/span.h"
#include "kernels/pointwise/byte_table.h"
#include "kernels/pointwise/pointwise.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// The next span counts as the next row, for prefetching.
Image as_row(void* data, DType type, int length) {
  return {data, kSpanPixels, 1, 1, {1, length}, 1, type};
}

// Sends one unbroken run of elements through the pass's pixel operations.
void convert_run(const PackedPass& pass, const Tables& tables, char* from, char* to,
                 int64_t count) {
  const int in_size = info(pass.in.type).size, out_size = info(pass.out.type).size;
  Span span;
  span.x = span.y = span.first_channel = 0;
  span.channels = 1;
  for (int64_t done = 0; done < count; done += kSpanPixels) {
    span.pixels = static_cast<int>(lesser<int64_t>(kSpanPixels, count - done));
    load_span(as_row(from + done * in_size, pass.in.type, span.pixels), span);
    finish(pass, tables, span, as_row(to + done * out_size, pass.out.type, span.pixels));
  }
}

void transform_runs(const PackedPass& band, const Tables& tables, Runs runs) {
  if (band.in.type == DType::kUInt8 && band.out.type == DType::kUInt8) {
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

void pointwise_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  const int width = pass.out.size.width, channels = pass.out.channels;
  const PackedPass band = rows_of(pass, top, bottom);
  if (const Runs runs = as_runs(band); runs.length) return transform_runs(band, tables, runs);

  Span span;
  for (span.y = top; span.y < bottom; ++span.y) {
    for (span.x = 0; span.x < width; span.x += kSpanPixels) {
      span.pixels = lesser(kSpanPixels, width - span.x);
      for (span.first_channel = 0; span.first_channel < channels;
           span.first_channel += kSpanChannels) {
        span.channels = lesser(kSpanChannels, channels - span.first_channel);
        load_span(pass.in, span);
        finish(pass, tables, span, pass.out);
      }
    }
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
