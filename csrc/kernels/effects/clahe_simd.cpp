#include "cpu/span.h"
#include "kernels/effects/clahe.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

template <int C>
void count_levels(const PackedPass& pass, Span& span, int* counts) {
  load_span(pass.in, span);
  Ints levels[kSpanVectors];
  for (int v = 0; v < span.vectors(); ++v) {
    Floats values[C];
    for (int c = 0; c < C; ++c) values[c] = span.planes[c][v];
    levels[v] = level_of(lightness_of(values, pass.measurement.levels));
  }
  for (int x = 0; x < span.pixels; ++x) ++counts[reinterpret_cast<const int32_t*>(levels)[x]];
}

// As `equalize_pixel`, but stage by stage: one pixel's chain is too long for the processor to
// overlap with the next.
void equalize_colours(const PackedPass& pass, const TileGrid grid, Span& span) {
  const Levels levels = pass.measurement.levels;
  const int vectors = span.vectors();
  auto& planes = span.planes;
  Lab<Floats> colours[kSpanVectors];
  Floats wanted[kSpanVectors];
  for (int v = 0; v < vectors; ++v) {
    colours[v] = {share_of(planes[0][v], levels), share_of(planes[1][v], levels),
                  share_of(planes[2][v], levels)};
  }
  for (int v = 0; v < vectors; ++v) {
    const Floats x = lane_numbers<Floats>() + float(span.x + v * kLanes);
    wanted[v] = grid.equalized(pass.measured, colours[v].lightness(), x, float(span.y));
  }
  for (int v = 0; v < vectors; ++v) {
    Floats rgb[3];
    colours[v].at_lightness(wanted[v], rgb[0], rgb[1], rgb[2]);
    for (int c = 0; c < 3; ++c) planes[c][v] = from_share(rgb[c], levels);
  }
}

void equalize_greys(const PackedPass& pass, const TileGrid grid, Span& span) {
  for (int v = 0; v < span.vectors(); ++v) {
    Floats values[] = {span.planes[0][v]};
    equalize_pixel(pass, grid, lane_numbers<Floats>() + float(span.x + v * kLanes), float(span.y),
                   values);
    span.planes[0][v] = values[0];
  }
}

}  // namespace

void equalize_tile(const PackedPass& pass, int tile) {
  const TileGrid grid(pass);
  const Rect rect = grid.rect_of(tile);
  const auto [height, width] = pass.in.size;
  int counts[kByteLevels] = {};
  Span span;
  span.first_channel = 0, span.channels = pass.in.channels;
  for (int y = rect.top; y < rect.bottom; ++y) {
    span.y = mirrored(y, height);
    for (int x = rect.left; x < rect.right; x += span.pixels) {
      // The order does not matter, so the padding is read as the run that it mirrors.
      const int end = x < width ? lesser(rect.right, width) : lesser(rect.right, 2 * width - 1);
      span.pixels = greater(lesser(end - x, +kSpanPixels), 1);
      span.x = x < width ? x : mirrored(x + span.pixels - 1, width);
      (span.channels == 3 ? count_levels<3> : count_levels<1>)(pass, span, counts);
    }
  }
  float* const table = pass.measured + size_t(tile) * kByteLevels;
  grid.equalize(
      pass.measurement.clip_limit, [&](int level) { return counts[level]; },
      [=](int level, float value) { table[level] = value; });
}

void clahe_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  Span span;
  for (span.y = top; span.y < bottom; ++span.y) {
    for_each_span_of_row(pass.out.size.width, pass.in.channels, span, [&] {
      load_span(pass.in, span);
      (span.channels == 3 ? equalize_colours : equalize_greys)(pass, TileGrid(pass), span);
      finish(pass, tables, span, pass.out);
    });
  }
}

}  // namespace augfuse::AUGFUSE_SIMD
