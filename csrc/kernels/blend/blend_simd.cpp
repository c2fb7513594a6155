#include "cpu/runs.h"
#include "cpu/span.h"
#include "kernels/blend/blend.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

template <class T>
void blend_run(const T* own, const T* partner, T* to, int64_t count, float share) {
  const auto blend_at = [=](int64_t at) __attribute__((always_inline)) {
    store_pixels(to + at, blended(load_pixels(own + at), load_pixels(partner + at), share));
  };
  in_steps(count, kLanes, blend_at);
}

}  // namespace

void blend_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  const float share = pass.blend.own_share;
  PackedPass band = rows_of(pass, top, bottom);
  band.sampling = Sampling::kSamePixel;
  if (const Runs runs = as_runs(band); runs.length >= kLanes && keeps_values(pass)) {
    const intptr_t to_partner = intptr_t(pass.blend.partner) - intptr_t(pass.in.data);
    return with_pixel_type(pass.in.type, [&]<class T>(T) {
      for_each_run(band, runs, [&](char* from, char* to, int64_t count) {
        blend_run(reinterpret_cast<T*>(from), reinterpret_cast<T*>(intptr_t(from) + to_partner),
                  reinterpret_cast<T*>(to), count, share);
      });
    });
  }
  Span span;
  for (span.y = top; span.y < bottom; ++span.y) {
    for_each_span_of_row(pass.out.size.width, pass.in.channels, span, [&] {
      load_span(pass.in, span);
      Span other = span;
      load_span(partner_of(pass), other);
      for (int c = 0; c < span.channels; ++c) {
        for (int v = 0; v < span.vectors(); ++v) {
          span.planes[c][v] = blended(span.planes[c][v], other.planes[c][v], share);
        }
      }
      finish(pass, tables, span, pass.out);
    });
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
