#include "cpu/runs.h"
#include "cpu/span.h"
#include "kernels/copy/copy.h"
#include "kernels/pointwise/bit_rule.h"
#include "kernels/pointwise/direct.h"
#include "kernels/pointwise/look_up.h"
#include "kernels/pointwise/pointwise.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// The next span counts as the next row, for prefetching. Every channel lies at the same place.
Image as_row(void* data, DType type, int length) {
  return {data, kSpanPixels, 1, 0, {1, length}, 1, type};
}

// Sends one unbroken run of elements through the pass's pixel operations.
void convert_run(const PackedPass& pass, const Tables& tables, char* from, char* to, int64_t count,
                 int channel = 0) {
  const int in_size = info(pass.in.type).size, out_size = info(pass.out.type).size;
  Span span;
  span.x = span.y = 0;
  span.first_channel = channel, span.channels = 1;
  for (int64_t done = 0; done < count; done += kSpanPixels) {
    span.pixels = static_cast<int>(lesser<int64_t>(kSpanPixels, count - done));
    load_span(as_row(from + done * in_size, pass.in.type, span.pixels), span);
    finish(pass, tables, span, as_row(to + done * out_size, pass.out.type, span.pixels));
  }
}

template <int N>
void follow(const BitRule<uint8_t>* rules, const PackedPass& band, Runs runs) {
  const RuleRuns<N> wide(rules);
  for_each_run(band, runs, [&](char* from, char* to, int64_t count) {
    wide.apply(reinterpret_cast<uint8_t*>(from), reinterpret_cast<uint8_t*>(to), count);
  });
}

// Returns false, having done nothing, unless the pass's first operation is a line that gives the
// entries for channels `first`, `first + step` and so on.
bool follow_lines(const PackedPass& band, const Tables& tables, Runs runs,
                  const uint8_t* const (&entries)[3], int first, int step) {
  constexpr int kFewestBytes = 8192;  // that repay the check
  if (!band.operations.count || runs.length < 96 || runs.length * runs.rows < kFewestBytes)
    return false;
  Scale lines[3] = {};
  tables.operations[band.operations.first].visit([&]<class Op>(const Op& op) {
    for (int i = 0; i < 3; ++i) {
      if constexpr (std::is_same_v<Op, ScaleByChannel>)
        lines[i] = op.at(Place{band, tables, 0, first + i * step});
      if constexpr (std::is_same_v<Op, Line>) lines[i] = {op.slope, op.offset};
    }
  });
  const ByteLines quick(lines);
  if (!quick.stand_for(entries)) return false;
  for_each_run(band, runs, [&](char* from, char* to, int64_t count) {
    quick.apply(reinterpret_cast<uint8_t*>(from), reinterpret_cast<uint8_t*>(to), count);
  });
  return true;
}

// Sends every level of T through the operations once, and then looks each element up.
template <class T>
class LevelTable {
 public:
  static constexpr int kLevels = 1 << 8 * sizeof(T);

  LevelTable(const PackedPass& pass, const Tables& tables, int channel = 0)
      : levels_(kLevels), tables_(tables), channel_(channel) {
    for (int level = 0; level < kLevels; ++level) levels_[level] = T(level);
    char* entries = reinterpret_cast<char*>(levels_.data());
    convert_run(pass, tables, entries, entries, kLevels, channel);
  }

  const T* entries() const { return levels_.data(); }

  void apply(const PackedPass& band, Runs runs) const {
    if constexpr (sizeof(T) == 1) {
      if (BitRule<uint8_t> rule; find_rule(levels_.data(), rule))
        return follow<1>(&rule, band, runs);
      if (follow_lines(band, tables_, runs, {entries(), entries(), entries()}, channel_, 0)) return;
    }
    for_each_run(band, runs, [&](char* from, char* to, int64_t count) {
      look_up(levels_.data(), reinterpret_cast<T*>(from), reinterpret_cast<T*>(to), count);
    });
  }

 private:
  Buffer<T> levels_;
  const Tables& tables_;
  const int channel_;
};

// A few rows at a time are mirrored into the output, and looked up there while they are in the
// cache.
void mirror_and_look_up(const PackedPass& band, const Tables& tables) {
  const LevelTable<uint8_t> table(band, tables);
  const int height = band.out.size.height;
  const int rows = greater<int>(131072 / (int64_t{band.out.size.width} * band.out.channels), 1);
  for (int top = 0; top < height; top += rows) {
    PackedPass part = rows_of(band, top, lesser(top + rows, height));
    part.operations = {};
    copy_rows(part, tables, 0, part.out.size.height);
    part.in = part.out, part.operations = band.operations;
    table.apply(part, as_runs(part));
  }
}

// With a table for each channel. Returns false, having done nothing, where that would be slower.
bool look_up_channels(const PackedPass& band, const Tables& tables) {
  const auto [height, width] = band.out.size;
  if (height * width < 4096) return false;
  if (band.in.is_rgb() && band.out.is_rgb()) {
    const LevelTable<uint8_t> red(band, tables, 0), green(band, tables, 1), blue(band, tables, 2);
    const uint8_t* const entries[] = {red.entries(), green.entries(), blue.entries()};
    PackedPass flat = band;
    flat.reads = kValueOnly;
    if (BitRule<uint8_t> rules[3]; find_rule(entries[0], rules[0]) &&
                                   find_rule(entries[1], rules[1]) &&
                                   find_rule(entries[2], rules[2])) {
      follow<3>(rules, band, as_runs(flat));
      return true;
    }
    if (follow_lines(band, tables, as_runs(flat), entries, 0, 1)) return true;
    if (!can_look_up_rgb()) return false;
    for (int y = 0; y < height; ++y) {
      look_up_rgb(entries, band.in.at<uint8_t>(y), band.out.at<uint8_t>(y), 3 * width);
    }
    return true;
  }
  if (band.in.stride_x != 1 || band.out.stride_x != 1) return false;
  PackedPass plane = band;
  plane.in.channels = plane.out.channels = 1;
  plane.reads = kValueOnly;
  for (int c = 0; c < band.out.channels; ++c) {
    plane.in.data = band.in.at<uint8_t>(0, 0, c), plane.out.data = band.out.at<uint8_t>(0, 0, c);
    LevelTable<uint8_t>(band, tables, c).apply(plane, as_runs(plane));
  }
  return true;
}

// Returns false, having done nothing, if the operations need to know where a value lies.
bool transform_as_runs(const PackedPass& band, const Tables& tables) {
  const Runs runs = as_runs(band);
  const DType type = band.in.type == band.out.type ? band.in.type : DType::kUnsupported;
  if (type == DType::kUInt8 && band.reads == kValueOnly && have_like_rows(band.in, band.out)) {
    runs.length ? LevelTable<uint8_t>(band, tables).apply(band, runs)
                : mirror_and_look_up(band, tables);
    return true;
  }
  if (type == DType::kUInt8 && band.reads == kChannel && look_up_channels(band, tables))
    return true;
  if (transform_directly(band, tables)) return true;
  if (!runs.length) return false;
  // A table of 16 bits repays itself on a few times its own length.
  if (type == DType::kUInt16 &&
      runs.length * runs.rows * runs.planes > 2 * LevelTable<uint16_t>::kLevels) {
    LevelTable<uint16_t>(band, tables).apply(band, runs);
    return true;
  }
  for_each_run(band, runs, [&](char* from, char* to, int64_t count) {
    convert_run(band, tables, from, to, count);
  });
  return true;
}

}  // namespace

void pointwise_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  if (transform_as_runs(rows_of(pass, top, bottom), tables)) return;
  Span span;
  for (span.y = top; span.y < bottom; ++span.y) {
    for_each_span_of_row(pass.out.size.width, pass.in.channels, span, [&] {
      load_span(pass.in, span);
      finish(pass, tables, span, pass.out);
    });
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
