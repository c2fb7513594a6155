// Every output row reads the same columns, so their taps are found once. Each input row is
// interpolated across once, and kept for as long as output rows lie beside it. It works down strips
// of one span's width, so that all this stays in the L1 cache.
#include "kernels/warp/upright.h"

#include <optional>

#include "cpu/gather.h"
#include "cpu/span.h"
#include "kernels/copy/fill_row.h"
#include "kernels/pointwise/pointwise.h"
#include "kernels/resample/footprint.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

constexpr int kWindowBytes = 16;

// Where an output column or row lies in an image.
struct Tap {
  int first;
  float weight;  // of the pixel after `first`
  float cover;   // the image's share of the result, where the fill has the rest
};

// From the output to one image, along one axis.
struct Track {
  const PackedPass& pass;
  const Knot<double>* knots;
  const PackedMap* map;    // or else the pass resizes
  const PackedPart* part;  // if it has a canvas
  bool is_across;

  int extent_of(Size size) const { return is_across ? size.width : size.height; }

  AF_INLINE Tap operator()(int index) const {
    const int extent = extent_of((part ? part->image : pass.in).size);
    if (!map) {
      const Resampling& resampling = pass.resampling;
      const Footprint taps = footprint((is_across ? resampling.x : resampling.y)[index], extent,
                                       extent_of(resampling.size));
      if (taps.count > 1) return {taps.first, taps.weight(1) / taps.total(), 1};
      return taps.first + 1 < extent ? Tap{taps.first, 0, 1} : Tap{taps.first - 1, 1, 1};
    }
    float cover = 1, at = map_along(*map, knots, is_across, float(index));
    at = confine(at, extent_of(map->from), map->border, false, cover);
    if (part) {
      at -= is_across ? part->left : part->top;
      at = confine(at, extent, Border::kConstant, false, cover);
    }
    const Taps<float> taps = adjacent_taps(at, extent);
    return {taps.first, taps.weight, cover};
  }
};

struct Vectors {
  int first = 0, end = 0;

  bool is_empty() const { return first >= end; }
  Vectors within(Vectors other) const {
    return {greater(first, other.first), lesser(end, other.end)};
  }
  void add(Vectors other) {
    if (other.is_empty()) return;
    *this = is_empty() ? other : Vectors{lesser(first, other.first), greater(end, other.end)};
  }
};

// One image, as the columns of a strip see it.
class Layer {
 public:
  Layer(const Image& image, const Track& across, int left, int width) : image_(image) {
    const int64_t stride = image.stride_x;
    const int load_bytes = is_rgb() ? 8 : 4;
    const bool can_gather = is_rgb() || stride == 1 || stride == -1;
    const int64_t row_bytes = int64_t{image.size.width} * (stride < 0 ? -stride : stride);
    for (int v = 0; v < divide_up(width, kLanes); ++v) {
      bool is_seen = false, is_whole = true, is_safe = can_gather;
      for (int lane = 0; lane < kLanes; ++lane) {
        const Tap tap = across(left + lesser(v * kLanes + lane, width - 1));
        const int lowest = stride < 0 ? image.size.width - 2 - tap.first : tap.first;
        offsets_[v][lane] = can_gather ? lowest * (is_rgb() ? 3 : 1) : lowest;
        weights_[v][lane] = tap.weight, covers_[v][lane] = tap.cover;
        is_seen |= tap.cover > 0, is_whole &= tap.cover == 1;
        is_safe &= offsets_[v][lane] + load_bytes <= row_bytes;
      }
      if (is_seen) seen.add({v, v + 1});
      if (is_whole && (whole_.is_empty() || whole_.end == v)) whole_.add({v, v + 1});
      if (is_safe && (gathered_.is_empty() || gathered_.end == v)) gathered_.add({v, v + 1});
    }
    bytes_per_offset_ = can_gather ? 1 : stride < 0 ? -stride : stride;
    if (!kCanPickBytes || !can_gather || row_bytes < kWindowBytes) return;
    for (const int lanes : {4, 2}) {
      if (!place_windows(lanes, row_bytes)) continue;
      lanes_per_window_ = lanes, gathered_ = seen;
      return;
    }
  }

  // Returns whether the output row shows any of the image.
  bool move_to(Tap row) {
    row_ = row;
    if (row.cover == 0) return false;
    for (const int y : {row.first, row.first + 1}) {
      if (held_[y % 2] != y) interpolate_across(held_[y % 2] = y);
    }
    return true;
  }

  bool hides_the_fill_in(Vectors part) const {
    return row_.cover == 1 && whole_.first <= part.first && part.end <= whole_.end;
  }

  // The span holds `part` of the row, and so far the fill and any other layers.
  void paint(Span& span, Vectors part, const float* fill) const {
    const Vectors own = part.within(seen);
    Vectors whole = own.within(whole_);
    if (row_.cover < 1 || whole.is_empty()) whole = {own.end, own.end};
    const Floats weight = splat<Floats>(row_.weight);
    for (int c = 0; c < span.channels; ++c) {
      const Floats *upper = rows_[row_.first % 2][c], *lower = rows_[(row_.first + 1) % 2][c];
      Floats* plane = span.planes[c];
      const auto value = [&](int v) { return mix<uint8_t>(upper[v], lower[v], weight); };
      for (int v = whole.first; v < whole.end; ++v) plane[v - part.first] = value(v);
      for (const Vectors edge : {Vectors{own.first, whole.first}, Vectors{whole.end, own.end}}) {
        for (int v = edge.first; v < edge.end; ++v) {
          const Floats cover = covers_[v] * row_.cover, sample = value(v);
          Floats& sum = plane[v - part.first];
          sum = cover == 1.0f ? sample : sum + cover * (sample - fill[c]);
        }
      }
    }
  }

  Vectors seen;

 private:
  bool is_rgb() const { return image_.is_rgb(1) || image_.is_rgb(-1); }
  const uint8_t* lowest_address(int y, int channel) const {
    return image_.at<uint8_t>(y, image_.stride_x < 0 ? image_.size.width - 1 : 0, channel);
  }

  // Where the taps of so many lanes lie close together, one load and a shuffle serve them. Returns
  // whether all do.
  bool place_windows(int lanes, int64_t row_bytes) {
    for (int v = seen.first; v < seen.end; ++v) {
      for (int group = 0; group < kLanes; group += lanes) {
        int64_t start = row_bytes - kWindowBytes;
        for (int lane = group; lane < group + lanes; ++lane)
          start = lesser<int64_t>(start, offsets_[v][lane]);
        for (int lane = group; lane < group + lanes; ++lane) {
          const uint32_t place = offsets_[v][lane] - start;
          if (place + (is_rgb() ? 6 : 2) > kWindowBytes) return false;
          windows_[v][lane] = start, picks_[v][lane] = place | kOnlyTheFirstByte;
        }
      }
    }
    return true;
  }

  void interpolate_across(int y) {
    Vectors quick = seen.within(gathered_);
    if (quick.is_empty()) quick = {seen.end, seen.end};
    const bool is_mirrored = image_.stride_x < 0;
    if (is_rgb()) {
      is_mirrored ? gather<3, true>(y, 0, quick) : gather<3, false>(y, 0, quick);
    } else {
      for (int c = 0; c < image_.channels; ++c) {
        is_mirrored ? gather<1, true>(y, c, quick) : gather<1, false>(y, c, quick);
      }
    }
    pick(y, {seen.first, quick.first});
    pick(y, {quick.end, seen.end});
  }

  // For C packed channels.
  template <int C, bool is_mirrored>
  void gather(int y, int channel, Vectors part) {
    const auto* from = reinterpret_cast<const char*>(lowest_address(y, channel));
    const auto to = rows_[y % 2] + channel;
    const int64_t ahead = 4 * image_.stride_y;
    // byte_at(i) is byte i of each lane's two taps.
    const auto interpolate = [=, this](int v, auto byte_at) __attribute__((always_inline)) {
      const Floats weight = weights_[v];
      prefetch(from, offsets_[v][0] + ahead);
      AF_UNROLL
      for (int c = 0; c < C; ++c) {
        to[c][v] = mix<uint8_t>(convert<Floats>(byte_at(c + C * is_mirrored)),
                                convert<Floats>(byte_at(c + C * !is_mirrored)), weight);
      }
    };
    const auto window = [=, this](int v, int lane) __attribute__((always_inline)) {
      return Words(gather_groups(from, reinterpret_cast<const uint32_t*>(&windows_[v]) + lane));
    };
    if (lanes_per_window_ == 4) {
      for (int v = part.first; v < part.end; ++v) {
        const Words bytes = window(v, 0), picks = picks_[v];
        interpolate(v, [=](int i) { return pick_bytes(bytes, picks + i); });
      }
      return;
    }
    if (lanes_per_window_ == 2) {
      const Ints is_front = lane_numbers() % 4 < 2;
      for (int v = part.first; v < part.end; ++v) {
        const Words front = window(v, 0), back = window(v, 2), picks = picks_[v];
        interpolate(v, [=](int i) {
          return is_front ? pick_bytes(front, picks + i) : pick_bytes(back, picks + i);
        });
      }
      return;
    }
    for (int v = part.first; v < part.end; ++v) {
      const auto* offsets = reinterpret_cast<const uint32_t*>(&offsets_[v]);
      Words words[2], unused[2];  // which run two bytes past the taps
      if constexpr (C == 3) {
        gather_two_words(from, from, offsets, words, unused);
      } else {
        words[0] = gather_word(from, offsets);
      }
      interpolate(v, [&](int i) { return element_of<uint8_t>(words[i / 4], i % 4); });
    }
  }

  // Any strides, and the end of a row.
  void pick(int y, Vectors part) {
    const int64_t stride = image_.stride_x;
    for (int c = 0; c < image_.channels; ++c) {
      const uint8_t* from = lowest_address(y, c) + (stride < 0 ? -stride : 0);
      for (int v = part.first; v < part.end; ++v) {
        Ints first, second;
        for (int lane = 0; lane < kLanes; ++lane) {
          const uint8_t* tap = from + offsets_[v][lane] * bytes_per_offset_;
          first[lane] = tap[0], second[lane] = tap[stride];
        }
        rows_[y % 2][c][v] =
            mix<uint8_t>(convert<Floats>(first), convert<Floats>(second), weights_[v]);
      }
    }
  }

  const Image image_;
  int64_t bytes_per_offset_;
  Vectors whole_, gathered_;
  int lanes_per_window_ = 0;
  Words windows_[kSpanVectors], picks_[kSpanVectors];
  Words offsets_[kSpanVectors];  // of the tap at the lower address
  Floats weights_[kSpanVectors], covers_[kSpanVectors];
  Floats rows_[2][kSpanChannels][kSpanVectors];  // an even and an odd one
  int held_[2] = {-1, -1};
  Tap row_;
};

// A type of this namespace, so that no other instruction set shares the code of its optional.
struct Finished : FillRow {
  AF_INLINE Finished(const PackedPass& pass, const Tables& tables)
      : FillRow(pass, tables, pointwise_rows) {}
};

class UprightSampler {
 public:
  UprightSampler(const PackedPass& pass, const Tables& tables) : pass_(pass), tables_(tables) {
    if (pass.maps.count) map_ = tables.maps + pass.maps.first;
    if (pass.canvas.count) parts_ = tables.parts + pass.canvas.first, count_ = pass.canvas.count;
    for (int c = 0; c < lesser(pass.in.channels, +kSpanChannels); ++c) {
      fill_[c] = map_ ? map_->fill * fill_colour_of(pass, tables, c) : 0;
    }
  }

  bool suits() const {
    const Image& in = pass_.in;
    if (in.type != DType::kUInt8 || in.channels > kSpanChannels) return false;
    for (int index = 0; index < count_; ++index) {
      if (image(index).size.width < 2 || image(index).size.height < 2) return false;
    }
    if (pass_.sampling == Sampling::kResize) {
      const Resampling& to = pass_.resampling;
      return !to.is_cubic && to.size.width >= in.size.width && to.size.height >= in.size.height;
    }
    for (int c = 0; parts_ && c < in.channels; ++c) {
      if (tables_.numbers[pass_.canvas_fill + c] != fill_[c]) return false;
    }
    return pass_.sampling == Sampling::kBilinear && pass_.maps.count == 1 && map_->is_upright() &&
           map_->border != Border::kWrap;
  }

  void sample(int top, int bottom) {
    std::optional<Finished> finished;
    if (map_ && !(pass_.reads & kPosition)) finished_ = &finished.emplace(pass_, tables_);
    const int width = pass_.out.size.width;
    for (left_ = 0; left_ < width; left_ += kSpanPixels) {
      right_ = lesser(left_ + kSpanPixels, width);
      for (int index = 0; index < count_; ++index) {
        layers_[index].emplace(image(index), track(index, true), left_, right_ - left_);
      }
      for (int y = top; y < bottom; ++y) make_row(y);
    }
  }

 private:
  const Image& image(int index) const { return parts_ ? parts_[index].image : pass_.in; }
  Track track(int index, bool is_across) const {
    return {pass_, tables_.knots, map_, parts_ ? parts_ + index : nullptr, is_across};
  }

  void make_row(int y) {
    const Layer* shown[kCanvasParts];
    int count = 0;
    Vectors part{0, finished_ ? 0 : divide_up(right_ - left_, kLanes)};
    for (int index = 0; index < count_; ++index) {
      Layer& layer = *layers_[index];
      if (layer.seen.is_empty() || !layer.move_to(track(index, false)(y))) continue;
      shown[count++] = &layer;
      part.add(layer.seen);
    }
    if (!part.is_empty()) make_span(y, part, shown, count);
    if (!finished_) return;
    finished_->copy_to({left_, y, left_ + part.first * kLanes, y + 1});
    finished_->copy_to({left_ + part.end * kLanes, y, right_, y + 1});
  }

  void make_span(int y, Vectors part, const Layer* const* layers, int count) const {
    Span span;
    span.x = left_ + part.first * kLanes, span.y = y;
    span.pixels = lesser(left_ + part.end * kLanes, right_) - span.x;
    span.first_channel = 0, span.channels = pass_.in.channels;
    bool is_hidden = false;
    for (int index = 0; index < count; ++index) is_hidden |= layers[index]->hides_the_fill_in(part);
    for (int c = 0; c < span.channels && !is_hidden; ++c) {
      for (int v = 0; v < span.vectors(); ++v) span.planes[c][v] = splat<Floats>(fill_[c]);
    }
    for (int index = 0; index < count; ++index) layers[index]->paint(span, part, fill_);
    finish(pass_, tables_, span, pass_.out);
  }

  const PackedPass& pass_;
  const Tables& tables_;
  const PackedMap* map_ = nullptr;
  const PackedPart* parts_ = nullptr;
  int count_ = 1;
  float fill_[kSpanChannels];
  const FillRow* finished_ = nullptr;
  int left_, right_;  // of the strip
  std::optional<Layer> layers_[kCanvasParts];
};

}  // namespace

bool sample_upright(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  UprightSampler sampler(pass, tables);
  if (!sampler.suits()) return false;
  sampler.sample(top, bottom);
  return true;
}

}  // namespace augfuse::AUGFUSE_SIMD
