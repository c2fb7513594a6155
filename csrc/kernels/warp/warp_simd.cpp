// Works in strips of kTileSide rows and kSpanPixels columns. Positions are mapped tile by tile,
// which suits the spline, and then sampled row by row, which suits the memory.
#include "kernels/warp/sampler.h"
#include "kernels/warp/spline_tile.h"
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

AF_INLINE bool any_above(Words a, uint32_t most_a, Words b, uint32_t most_b) {
#ifdef __AVX512F__
  return !_kortestz_mask16_u8(_mm512_cmpgt_epu32_mask(__m512i(a), _mm512_set1_epi32(most_a)),
                              _mm512_cmpgt_epu32_mask(__m512i(b), _mm512_set1_epi32(most_b)));
#else
  return any((a > most_a) | (b > most_b));
#endif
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
        splines_(most_knots(pass, tables)) {
    last_.from = pass.in.size;
    if (pass.maps.count) last_ = map_at(pass.maps.count - 1);
  }

  void warp(int top, int bottom) {
    Sampler sampler(pass_.in, nearest_, last_.border == Border::kWrap);
    stores_directly_ = sampler.reads_rgb_bytes() && keeps_values(pass_) && pass_.out.is_packed();
    const int width = pass_.out.size.width;
    for (top_ = top; top_ < bottom; top_ += kTileSide) {
      rows_ = lesser(kTileSide, bottom - top_);
      for (left_ = 0; left_ < width; left_ += kSpanPixels) {
        pixels_ = lesser(kSpanPixels, width - left_);
        map_strip();
        const float ahead = kRowsAhead / greater(rows_ - 1.0f, 1.0f);
        const int middle = pixels_ / 2 / kLanes;
        sampler.look_ahead(ahead * (x_[rows_ - 1][middle][0] - x_[0][middle][0]),
                           ahead * (y_[rows_ - 1][middle][0] - y_[0][middle][0]));
        for (int row = 0; row < rows_; ++row) {
          const VectorSet bordered = confine_row(last_, row, pass_.maps.count <= 1);
          if (pass_.sampling == Sampling::kNearestBits) {
            copy_row(sampler, row, bordered);
          } else {
            sample_row(sampler, row, bordered);
          }
        }
      }
    }
  }

 private:
  const PackedMap& map_at(int index) const { return tables_.maps[pass_.maps.first + index]; }
  // Padded alike for every instruction set, since the spline's tiles depend on it.
  int padded_pixels() const { return divide_up(pixels_, 16) * 16; }

  // Maps the strip through every map, and applies the borders of all but the last.
  void map_strip() {
    if (pass_.maps.count == 0) return map_affine({}, true);
    for (int index = 0; index < pass_.maps.count; ++index) {
      if (map_at(index).knot_count) {
        map_spline(map_at(index), index == 0);
      } else {
        map_affine(map_at(index).affine.as<float>(), index == 0);
      }
      for (int row = 0; index + 1 < pass_.maps.count && row < rows_; ++row) {
        confine_row(map_at(index), row, index == 0);
      }
    }
  }

  void map_affine(Affine<float> affine, bool from_pixels) {
    const int vectors = padded_pixels() / kLanes;
    for (int row = 0; row < rows_; ++row) {
      Floats grid_x = lane_numbers<Floats>() + float(left_);
      const Floats grid_y = splat<Floats>(float(top_ + row));
      for (int v = 0; v < vectors; ++v, grid_x += float(kLanes)) {
        Floats x = from_pixels ? grid_x : x_[row][v], y = from_pixels ? grid_y : y_[row][v];
        affine.apply(x, y);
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

  // Applies a map's border to the vectors that reach outside its frame. Returns those that any
  // border has touched so far; the coverage of the others is full, and is not stored.
  VectorSet confine_row(const PackedMap& map, int row, bool is_first) {
    Floats *x = x_[row], *y = y_[row];
    // As unsigned integers, floats from 0 up keep their order, and NaN and negatives come after.
    const auto last_x = bit_cast<uint32_t>(float(map.from.width - 1));
    const auto last_y = bit_cast<uint32_t>(float(map.from.height - 1));
    VectorSet outside = 0;
    for (int v = padded_pixels() / kLanes - 1; v >= 0; --v) {
      outside = 2 * outside + any_above(Words(x[v]), last_x, Words(y[v]), last_y);
    }
    const VectorSet earlier = is_first ? 0 : bordered_[row];
    Coverage<Floats>* coverages = coverage_of(row);
    for_each(outside, [&](int v) {
      Coverage<Floats> coverage = earlier >> v & 1 ? coverages[v] : Coverage<Floats>::full();
      Floats at_x = x[v], at_y = y[v];
      coverage.confine_to(map, nearest_, at_x, at_y);
      x[v] = at_x, y[v] = at_y;
      coverages[v] = coverage;
    });
    return bordered_[row] = earlier | outside;
  }

  void sample_row(Sampler& sampler, int row, VectorSet bordered) {
    Span span;
    span.x = left_, span.y = top_ + row, span.pixels = pixels_;
    sampler.locate(x_[row], y_[row], span.vectors());
    const Coverage<Floats>* coverages = coverage_of(row);
    if (stores_directly_ && pixels_ % kLanes == 0) {
      return sampler.store_rgb_bytes(pass_.out.at<uint8_t>(span.y, span.x),
                                     bytes_ahead<uint8_t>(pass_.out), span.vectors(), bordered,
                                     coverages);
    }
    for (int channel = 0; channel < pass_.in.channels; channel += kSpanChannels) {
      span.first_channel = channel;
      span.channels = lesser(kSpanChannels, pass_.in.channels - channel);
      sampler.sample(span);
      for_each(bordered & ~VectorSet{0} >> (64 - span.vectors()), [&](int v) {
        for (int c = 0; c < span.channels; ++c)
          span.planes[c][v] = coverages[v].blend(span.planes[c][v]);
      });
      finish(pass_, tables_, span, pass_.out);
    }
  }

  void copy_row(const Sampler& sampler, int row, VectorSet bordered) {
    Ints columns[kSpanVectors], rows[kSpanVectors];  // a row of -1 stands for the fill
    for (int v = 0; v < divide_up(pixels_, kLanes); ++v) {
      columns[v] = nearest_pixel(x_[row][v], pass_.in.size.width);
      rows[v] = nearest_pixel(y_[row][v], pass_.in.size.height);
      if (bordered >> v & 1) rows[v] |= coverage_of(row)[v].cover == 0.0f;
    }
    with_element_size(info(pass_.in.type).size, [&]<class T>(T) {
      const auto *x = reinterpret_cast<int32_t*>(columns), *y = reinterpret_cast<int32_t*>(rows);
      if (pass_.in.channels == 3) return copy_pixels<T, 3>(x, y, row, 0, sampler.bytes_ahead());
      for (int c = 0; c < pass_.in.channels; ++c)
        copy_pixels<T, 1>(x, y, row, c, sampler.bytes_ahead());
    });
  }

  template <class T, int C>
  void copy_pixels(const int32_t* x, const int32_t* y, int row, int channel, int64_t ahead) const {
    const Image in = pass_.in, out = pass_.out;
    const T fill = static_cast<T>(pass_.fill_bits);
    T* to = out.at<T>(top_ + row, left_, channel);
    for (int i = 0, pixels = pixels_; i < pixels; ++i, to += out.stride_x) {
      const T* from = y[i] < 0 ? nullptr : in.at<T>(y[i], x[i], channel);
      AF_UNROLL
      for (int c = 0; c < C; ++c) {
        if (from && i % 8 == 0) prefetch(from + c * in.stride_c, ahead);
        to[c * out.stride_c] = from ? from[c * in.stride_c] : fill;
      }
    }
  }

  const PackedPass& pass_;
  const Tables& tables_;
  const bool nearest_;
  bool stores_directly_;
  PackedMap last_;
  SplineTiles splines_;
  int left_, top_, pixels_, rows_;
  Floats x_[kTileSide][kPitchVectors], y_[kTileSide][kPitchVectors];
  Coverage<Floats> coverage_[kTileSide][kSpanVectors];
  VectorSet bordered_[kTileSide];
};

}  // namespace

void warp_rows(const PackedPass& pass, const Tables& tables, int top, int bottom) {
  Warper(pass, tables).warp(top, bottom);
}

}  // namespace augfuse::AUGFUSE_SIMD
