// Each input row is filtered across once, into a ring of rows that the filter down then reads.
#include "cpu/span.h"
#include "kernels/filter/filter.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

constexpr int kBlock = 4;  // vectors that share each weight
static_assert(kSpanVectors % kBlock == 0);

// to[v] = the sum over the taps of weight * the vector at tap(offset) + v.
template <class Tap>
AF_INLINE void filter(const float* centre_weight, int radius, int vectors, Floats* to, Tap tap) {
  for (int v = 0; v < vectors; v += kBlock) {
    const auto at = [&](const float* row, int i) { return load<Floats>(row + (v + i) * kLanes); };
    Floats sums[kBlock];
    AF_UNROLL
    for (int i = 0; i < kBlock; ++i) sums[i] = centre_weight[0] * at(tap(0), i);
    for (int offset = 1; offset <= radius; ++offset) {
      const float *before = tap(-offset), *after = tap(offset), weight = centre_weight[offset];
      AF_UNROLL
      for (int i = 0; i < kBlock; ++i) sums[i] += weight * (at(before, i) + at(after, i));
    }
    AF_UNROLL
    for (int i = 0; i < kBlock; ++i) to[v + i] = sums[i];
  }
}

class Convolver {
 public:
  Convolver(const PackedPass& pass, const Tables& tables)
      : pass_(pass),
        tables_(tables),
        weights_x_(tables.numbers + pass.table + pass.convolution.centre_x),
        weights_y_(tables.numbers + pass.table + pass.convolution.centre_y),
        radius_x_(pass.convolution.radius_x),
        radius_y_(pass.convolution.radius_y),
        ring_rows_(2 * radius_y_ + 1),
        planes_(lesser(pass.in.channels, kSpanChannels)),
        line_pitch_(kSpanPixels + 2 * radius_x_ + kLanes),
        lines_(size_t(planes_) * line_pitch_),
        ring_(size_t(ring_rows_) * planes_ * kSpanVectors),
        rows_(2 * ring_rows_) {
    memset(lines_.data(), 0, sizeof(float) * planes_ * line_pitch_);  // whole blocks are read
    // Twice over, so that any run of the ring lies in order.
    for (int i = 0; i < 2 * ring_rows_; ++i) {
      rows_[i] = &ring_[size_t(i % ring_rows_) * planes_ * kSpanVectors];
    }
  }

  // Fills the span's columns and channels of the output rows [top, bottom).
  void convolve(Span& span, int top, int bottom) {
    const int left = pass_.resampling.x[span.x], first = pass_.resampling.y[top] - radius_y_;
    for (int i = 0; i < bottom - top + 2 * radius_y_; ++i) {
      filter_across(span, left, mirrored(first + i, pass_.in.size.height), rows_[i % ring_rows_]);
      if (i < 2 * radius_y_) continue;
      span.y = top + i - 2 * radius_y_;
      Floats* const* centre = &rows_[(i + 1) % ring_rows_ + radius_y_];
      for (int c = 0; c < span.channels; ++c) {
        filter(weights_y_, radius_y_, span.vectors(), span.planes[c], [&](int offset) {
          return reinterpret_cast<const float*>(centre[offset] + c * kSpanVectors);
        });
      }
      if (pass_.convolution.sharpens) sharpen(span, left, first + i - radius_y_);
      finish(pass_, tables_, span, pass_.out);
    }
  }

 private:
  void load_input(const Span& like, int x, int y, int pixels) {
    input_.x = x, input_.y = y, input_.pixels = pixels;
    input_.first_channel = like.first_channel, input_.channels = like.channels;
    load_span(pass_.in, input_);
  }

  void filter_across(const Span& span, int left, int y, Floats* to) {
    const int width = pass_.in.size.width, start = left - radius_x_;
    const int stop = left + span.pixels + radius_x_;
    const int begin = greater(start, 0), end = lesser(stop, width);
    for (int x = begin; x < end; x += kSpanPixels) {
      load_input(span, x, y, lesser(kSpanPixels, end - x));
      for (int c = 0; c < span.channels; ++c) {
        float* line = &lines_[c * line_pitch_ + x - start];
        for (int v = 0, vectors = input_.vectors(); v < vectors; ++v) {
          store(line + v * kLanes, input_.planes[c][v]);
        }
      }
    }
    for (int c = 0; c < span.channels; ++c) {
      float* line = &lines_[c * line_pitch_];
      for (int x = start; x < begin; ++x) line[x - start] = line[mirrored(x, width) - start];
      for (int x = end; x < stop; ++x) line[x - start] = line[mirrored(x, width) - start];
    }
    for (int c = 0; c < span.channels; ++c) {
      const float* centre = &lines_[c * line_pitch_ + radius_x_];
      filter(weights_x_, radius_x_, span.vectors(), to + c * kSpanVectors,
             [=](int offset) { return centre + offset; });
    }
  }

  void sharpen(Span& span, int left, int y) {
    load_input(span, left, y, span.pixels);
    const PackedPass pass = pass_;
    for (int c = 0; c < span.channels; ++c) {
      Ints x = lane_numbers() + left;
      for (int v = 0, vectors = span.vectors(); v < vectors; ++v, x += kLanes) {
        span.planes[c][v] = sharpened(pass, span.planes[c][v], input_.planes[c][v], x, y);
      }
    }
  }

  const PackedPass& pass_;
  const Tables& tables_;
  const float *weights_x_, *weights_y_;
  const int radius_x_, radius_y_, ring_rows_, planes_, line_pitch_;
  Buffer<float> lines_;  // an input row of each channel, with its margins
  Buffer<Floats> ring_;
  Buffer<Floats*> rows_;
  Span input_;
};

}  // namespace

void convolve_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  Convolver convolver(pass, tables);
  Span span;
  for_each_span_of_row(pass.out.size.width, pass.in.channels, span,
                       [&] { convolver.convolve(span, top, bottom); });
}

}  // namespace augfuse::AUGFUSE_SIMD
