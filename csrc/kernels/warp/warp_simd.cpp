// Works in strips of kTileSide rows and kSpanPixels columns. Positions are mapped tile by tile,
// which suits the spline, and then sampled row by row, which suits the memory.
#include "kernels/copy/rows.h"
#include "kernels/warp/canvas_sampler.h"
#include "kernels/warp/cubic_sampler.h"
#include "kernels/warp/lattice.h"
#include "kernels/warp/nearest_bits.h"
#include "kernels/warp/sampler.h"
#include "kernels/warp/spline_tile.h"
#include "kernels/warp/upright.h"
#include "kernels/warp/warp.h"

namespace augfuse::AUGFUSE_SIMD {
namespace {

// Hardware prefetchers do not follow a slanted walk through the input.
constexpr float kRowsAhead = 6;
constexpr int kPitchVectors = kStripPitch / kLanes;

template <class Body>
AF_INLINE void for_each(VectorSet set, Body body) {
  for (; set; set &= set - 1) body(__builtin_ctzll(set));
}

int most_knots(const PackedPass& pass, const Tables& tables) {
  int most = 0;
  for (int i = 0; i < pass.maps.count; ++i) {
    most = greater(most, tables.maps[pass.maps.first + i].knot_count);
  }
  return most;
}

class Warper {
 public:
  Warper(const PackedPass& pass, const Tables& tables)
      : pass_(pass),
        tables_(tables),
        nearest_(interpolation_of(pass.sampling) == Interpolation::kNearest),
        last_(pass.maps.count ? map_at(pass.maps.count - 1) : PackedMap{.from = pass.in.size}),
        fill_(pass.sampling == Sampling::kNearestBits ? pass.fill_bits
                                                      : element_bits(last_.fill, pass.out.type),
              info(pass.out.type).size),
        splines_(most_knots(pass, tables)) {}

  void warp(int top, int bottom) {
    if (pass_.canvas.count) {
      CanvasSampler canvas(pass_, tables_, nearest_);
      return warp(canvas, top, bottom);
    }
    if (pass_.sampling == Sampling::kBicubic) {
      CubicSampler cubic(pass_.in, pass_.cubic_slope);
      return warp(cubic, top, bottom);
    }
    Sampler sampler(pass_.in, nearest_, last_.border == Border::kWrap);
    warp(sampler, top, bottom);
  }

 private:
  template <class AnySampler>
  void warp(AnySampler& sampler, int top, int bottom) {
    const int width = pass_.out.size.width;
    for (top_ = top; top_ < bottom; top_ += kTileSide) {
      rows_ = lesser(kTileSide, bottom - top_);
      for (left_ = 0; left_ < width; left_ += kSpanPixels) {
        pixels_ = lesser(kSpanPixels, width - left_);
        if (pass_.maps.count == 1 && last_.knot_count == 0 && last_.curve == Curve::kNone) {
          warp_affine_strip(sampler);
        } else {
          warp_strip(sampler);
        }
      }
    }
  }

  template <class AnySampler>
  void warp_strip(AnySampler& sampler) {
    map_strip();
    const float ahead = kRowsAhead / greater(rows_ - 1.0f, 1.0f);
    const int middle = pixels_ / 2 / kLanes;
    sampler.look_ahead(ahead * (x_[rows_ - 1][middle][0] - x_[0][middle][0]),
                       ahead * (y_[rows_ - 1][middle][0] - y_[0][middle][0]));
    for (int row = 0; row < rows_; ++row) {
      const VectorSet bordered = confine_row(last_, row, pass_.maps.count <= 1);
      finish_row(sampler,
                 {x_[row], y_[row], left_, top_ + row, pixels_, bordered, coverage_of(row)});
    }
  }

  // One affine map needs no tiles, so a row's positions stay in the L1 cache. And since it keeps
  // rows straight, only their ends need a look at the border, or any sampling if they lie beyond
  // it.
  template <class AnySampler>
  void warp_affine_strip(AnySampler& sampler) {
    const Affine<float> affine = last_.affine.as<float>();
    sampler.look_ahead(kRowsAhead * affine.xy, kRowsAhead * affine.yy);
    Floats *x = x_[0], *y = y_[0];
    for (int row = top_; row < top_ + rows_; ++row) {
      const auto [begin, end] =
          last_.border == Border::kConstant ? columns_in_sight(row) : Columns{0, pixels_};
      fill_columns(row, 0, begin);
      fill_columns(row, end, pixels_);
      if (begin == end) continue;
      const int vectors = divide_up(end - begin, kLanes);
      Floats grid_x = lane_numbers<Floats>() + float(left_ + begin);
      for (int v = 0; v < vectors; ++v, grid_x += float(kLanes)) {
        Floats at_x = grid_x, at_y = splat<Floats>(float(row));
        affine.apply(at_x, at_y);
        x[v] = at_x, y[v] = at_y;
      }
      // Rounding keeps the positions in order, so all between two inner vectors are inside too.
      VectorSet outside = 0;
      int first = 0, last = vectors - 1;
      for (; first <= last && reaches_outside(last_, x[first], y[first]); ++first)
        outside |= VectorSet{1} << first;
      for (; last > first && reaches_outside(last_, x[last], y[last]); --last)
        outside |= VectorSet{1} << last;
      confine(last_, 0, outside, 0);
      finish_row(sampler, {x, y, left_ + begin, row, end - begin, outside, coverage_of(0)});
    }
  }

  struct Columns {
    int begin, end;  // from the strip's left
  };

  // Beyond these, a row's positions are well over a pixel outside the input.
  Columns columns_in_sight(int row) const {
    const Affine<double>& map = last_.affine;
    double begin = 0, end = pixels_;
    const auto keep_within = [&](double start, double step, int extent) {
      const double margin =
          2 + 1e-6 * (__builtin_fabs(map.x0) + __builtin_fabs(map.y0) + __builtin_fabs(start));
      if (step == 0) {
        if (start < -margin || start > extent + margin) end = 0;
        return;
      }
      const double a = (-margin - start) / step, b = (extent + margin - start) / step;
      begin = greater(lesser(a, b), begin), end = lesser(greater(a, b) + 1, end);
    };
    const Point start = map({double(left_), double(row)});
    keep_within(start.x, map.xx, last_.from.width);
    keep_within(start.y, map.yx, last_.from.height);
    if (!(begin < end)) return {0, 0};
    return {int(begin) / 16 * 16, lesser(divide_up(int(end), 16) * 16, pixels_)};
  }

  void fill_columns(int row, int begin, int end) {
    if (begin >= end) return;
    const Image& out = pass_.out;
    if ((pass_.sampling == Sampling::kNearestBits || keeps_values(pass_)) &&
        pass_.fill_colour < 0 && (out.is_packed() || out.stride_x == 1)) {
      return fill_rect(out, {left_ + begin, row, left_ + end, row + 1}, fill_);
    }
    Span span;
    span.x = left_ + begin, span.y = row, span.pixels = end - begin;
    for (span.first_channel = 0; span.first_channel < pass_.in.channels;
         span.first_channel += kSpanChannels) {
      span.channels = lesser(kSpanChannels, pass_.in.channels - span.first_channel);
      for (int c = 0; c < span.channels; ++c) {
        const float fill = last_.fill * fill_colour_of(pass_, tables_, span.first_channel + c);
        for (int v = 0; v < span.vectors(); ++v) span.planes[c][v] = splat<Floats>(fill);
      }
      finish(pass_, tables_, span, out);
    }
  }

  const PackedMap& map_at(int index) const { return tables_.maps[pass_.maps.first + index]; }
  // Padded alike for every instruction set, since the spline's tiles depend on it.
  int padded_pixels() const { return divide_up(pixels_, 16) * 16; }

  // Maps the strip through every map, and applies the borders of all but the last.
  void map_strip() {
    if (pass_.maps.count == 0) return map_each(true, [](Floats&, Floats&) {});
    for (int index = 0; index < pass_.maps.count; ++index) {
      const PackedMap& map = map_at(index);
      const Affine<float> affine = map.affine.as<float>(), divisor = map.to_knots.as<float>();
      if (map.knot_count) {
        map_spline(map, index == 0);
      } else if (map.curve == Curve::kLattice) {
        const PositionTile strip{reinterpret_cast<float*>(x_), reinterpret_cast<float*>(y_),
                                 padded_pixels(), rows_};
        index == 0 ? map_pixels_by_lattice(map, tables_.knots, left_, top_, strip)
                   : map_positions_by_lattice(map, tables_.knots, strip);
      } else if (map.curve == Curve::kProjective) {
        map_each(index == 0, [=](Floats& x, Floats& y) { project(affine, divisor, x, y); });
      } else if (map.curve != Curve::kNone) {
        const Knot<double>* knots = tables_.knots + map.first_knot;
        map_each(index == 0,
                 [=](Floats& x, Floats& y) { map_by_formula<float>(map, knots, x, y); });
      } else {
        map_each(index == 0, [=](Floats& x, Floats& y) { affine.apply(x, y); });
      }
      for (int row = 0; index + 1 < pass_.maps.count && row < rows_; ++row) {
        confine_row(map_at(index), row, index == 0);
      }
    }
  }

  template <class Move>
  void map_each(bool from_pixels, Move move) {
    const int vectors = padded_pixels() / kLanes;
    for (int row = 0; row < rows_; ++row) {
      Floats grid_x = lane_numbers<Floats>() + float(left_);
      const Floats grid_y = splat<Floats>(float(top_ + row));
      for (int v = 0; v < vectors; ++v, grid_x += float(kLanes)) {
        Floats x = from_pixels ? grid_x : x_[row][v], y = from_pixels ? grid_y : y_[row][v];
        move(x, y);
        x_[row][v] = x, y_[row][v] = y;
      }
    }
  }

  void map_spline(const PackedMap& spline, bool from_pixels) {
    for (int column = 0; column < pixels_; column += kTileSide) {
      const PositionTile tile{reinterpret_cast<float*>(x_) + column,
                              reinterpret_cast<float*>(y_) + column,
                              lesser(kTileSide, padded_pixels() - column), rows_};
      if (from_pixels) {
        splines_.map_pixels(spline, tables_.knots, left_ + column, top_, tile);
      } else {
        splines_.map_positions(spline, tables_.knots, tile);
      }
    }
  }

  // The coverage of a row: kept for the whole strip only when several maps add to it.
  Coverage<Floats>* coverage_of(int row) { return coverage_[pass_.maps.count > 1 ? row : 0]; }

  AF_INLINE static bool reaches_outside(const PackedMap& map, Floats x, Floats y) {
    // As unsigned integers, floats from 0 up keep their order, and NaN and negatives come after.
    return any_above(Words(x), bit_cast<uint32_t>(float(map.from.width - 1)), Words(y),
                     bit_cast<uint32_t>(float(map.from.height - 1)));
  }

  // Applies a map's border to the vectors that reach outside its input. Returns those that any
  // border has touched so far; the coverage of the others is full, and is not stored.
  VectorSet confine_row(const PackedMap& given, int row, bool is_first) {
    const PackedMap map = given;
    VectorSet outside = 0;
    for (int v = padded_pixels() / kLanes - 1; v >= 0; --v) {
      outside = 2 * outside + reaches_outside(map, x_[row][v], y_[row][v]);
    }
    const VectorSet earlier = is_first ? 0 : bordered_[row];
    confine(map, row, outside, earlier);
    return bordered_[row] = earlier | outside;
  }

  AF_INLINE void confine(const PackedMap& map, int row, VectorSet outside, VectorSet earlier) {
    Coverage<Floats>* coverages = coverage_of(row);
    for_each(outside, [&](int v) {
      Coverage<Floats> coverage = earlier >> v & 1 ? coverages[v] : Coverage<Floats>::full();
      Floats at_x = x_[row][v], at_y = y_[row][v];
      coverage.confine_to(map, nearest_, at_x, at_y);
      x_[row][v] = at_x, y_[row][v] = at_y;
      coverages[v] = coverage;
    });
  }

  // The row is cut into runs of vectors that each lie within one part, or in none.
  void finish_row(CanvasSampler& canvas, const Positions& at) {
    const int vectors = divide_up(at.pixels, kLanes);
    int next = canvas.part_under(at.x[0], at.y[0], CanvasSampler::kNoPart);
    for (int first = 0, end = 0; first < vectors; first = end) {
      const int index = next;
      while (++end < vectors && (next = canvas.part_under(at.x[end], at.y[end], index)) == index) {
      }
      if (index == CanvasSampler::kNoPart) {
        sample_and_finish(canvas, at.vectors(first, end));
        continue;
      }
      const float left = canvas.part(index).left, top = canvas.part(index).top;
      for (int v = first; v < end; ++v) at.x[v] -= left, at.y[v] -= top;
      finish_row(canvas.sampler_of(index), at.vectors(first, end));
    }
  }

  void finish_row(CubicSampler& sampler, const Positions& at) { sample_and_finish(sampler, at); }

  void finish_row(Sampler& sampler, const Positions& at) {
    if (pass_.sampling == Sampling::kNearestBits) return copy_nearest(pass_, at);
    if (!(may_store_directly_ && sampler.reads_rgb_bytes())) return sample_and_finish(sampler, at);
    sampler.locate(at.x, at.y, divide_up(at.pixels, kLanes));
    sampler.store_rgb_bytes(pass_.out.at<uint8_t>(at.row, at.left), bytes_ahead<uint8_t>(pass_.out),
                            at);
  }

  template <class AnySampler>
  void sample_and_finish(AnySampler& sampler, const Positions& at) {
    Span span;
    span.x = at.left, span.y = at.row, span.pixels = at.pixels;
    sampler.locate(at.x, at.y, span.vectors());
    for (int channel = 0; channel < pass_.in.channels; channel += kSpanChannels) {
      span.first_channel = channel;
      span.channels = lesser(kSpanChannels, pass_.in.channels - channel);
      sampler.sample(span);
      for_each(at.bordered & ~VectorSet{0} >> (64 - span.vectors()), [&](int v) {
        for (int c = 0; c < span.channels; ++c)
          span.planes[c][v] =
              at.coverages[v].blend(span.planes[c][v], fill_colour_of(pass_, tables_, channel + c));
      });
      finish(pass_, tables_, span, pass_.out);
    }
  }

  const PackedPass& pass_;
  const Tables& tables_;
  const bool nearest_;
  const bool may_store_directly_ =
      keeps_values(pass_) && pass_.out.is_packed() && pass_.fill_colour < 0;
  const PackedMap last_;
  const RowFill fill_;
  SplineTiles splines_;
  int left_, top_, pixels_, rows_;
  Floats x_[kTileSide][kPitchVectors], y_[kTileSide][kPitchVectors];
  Coverage<Floats> coverage_[kTileSide][kSpanVectors];
  VectorSet bordered_[kTileSide];
};

}  // namespace

void warp_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  if (!sample_upright(pass, tables, top, bottom)) Warper(pass, tables).warp(top, bottom);
}

}  // namespace augfuse::AUGFUSE_SIMD
