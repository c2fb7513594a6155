#include "kernels/warp/canvas_sampler.h"

namespace augfuse::AUGFUSE_SIMD {

CanvasSampler::CanvasSampler(const PackedPass& pass, const Tables& tables, bool nearest)
    : parts_(tables.parts + pass.canvas.first),
      count_(pass.canvas.count),
      fill_(tables.numbers + pass.canvas_fill),
      nearest_(nearest) {
  for (int index = 0; index < count_; ++index) {
    samplers_[index].emplace(Sampler(parts_[index].image, nearest, false));
  }
}

void CanvasSampler::look_ahead(float dx, float dy) {
  for (int index = 0; index < count_; ++index) samplers_[index]->look_ahead(dx, dy);
}

void CanvasSampler::sample(Span& span) {
  const int vectors = span.vectors();
  Floats rest[kSpanVectors];
  for (int v = 0; v < vectors; ++v) {
    rest[v] = splat<Floats>(1.0f);
    for (int c = 0; c < span.channels; ++c) span.planes[c][v] = Floats{};
  }
  for (int index = 0; index < count_; ++index) add_part(index, span, rest);
  for (int c = 0; c < span.channels; ++c) {
    const float fill = fill_[span.first_channel + c];
    for (int v = 0; v < vectors; ++v) span.planes[c][v] += rest[v] * fill;
  }
}

void CanvasSampler::add_part(int index, Span& span, Floats* rest) {
  const PackedPart& part = parts_[index];
  Floats x[kSpanVectors], y[kSpanVectors], covers[kSpanVectors];
  int touching[kSpanVectors], count = 0;
  for (int v = 0; v < span.vectors(); ++v) {
    if (!any(part.touches(x_[v], x_[v], y_[v], y_[v]))) continue;
    x[count] = x_[v], y[count] = y_[v];
    covers[count] = part.enter(nearest_, x[count], y[count]);
    touching[count++] = v;
  }
  if (count == 0) return;

  Span own;
  own.pixels = count * kLanes, own.first_channel = span.first_channel, own.channels = span.channels;
  samplers_[index]->locate(x, y, count);
  samplers_[index]->sample(own);
  for (int i = 0; i < count; ++i) {
    rest[touching[i]] -= covers[i];
    for (int c = 0; c < span.channels; ++c) {
      span.planes[c][touching[i]] += weigh(covers[i], own.planes[c][i]);
    }
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
