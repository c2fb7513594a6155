#include "core/plan.h"

#include <algorithm>
#include <utility>

namespace augfuse {
namespace {

template <class T>
Range extend(std::vector<T>& table, const std::vector<T>& rows) {
  const Range range{static_cast<int>(table.size()), static_cast<int>(rows.size())};
  table.insert(table.end(), rows.begin(), rows.end());
  return range;
}

// Filters are symmetric, so a mirrored input is a mirrored output.
void mirror_across(Clip& in, Resampling& resampling) {
  resampling.x = Axis{resampling.size.width - 1, -1}.then(resampling.x);
  in = in.view({{in.first.size.width - 1, -1}, {}, in.first.size});
}

void mirror_down(Clip& in, Resampling& resampling) {
  resampling.y = Axis{resampling.size.height - 1, -1}.then(resampling.y);
  in = in.view({{}, {in.first.size.height - 1, -1}, in.first.size});
}

// Writes a pass's sampler into its packed form, and may mirror the input to suit the kernels.
struct SamplerPacker {
  const Pass& pass;
  PackedPass& packed;
  Clip& in;

  Sampling operator()(SamePixel) const { return Sampling::kSamePixel; }
  Sampling operator()(const Resampling& resampling) const {
    packed.resampling = resampling;
    if (in.first.stride_x < 0) mirror_across(in, packed.resampling);
    return Sampling::kResize;
  }
  Sampling operator()(const Filtering& filtering) const {
    packed.convolution = filtering.convolution;
    packed.resampling = filtering.window;
    if (packed.resampling.x.step < 0) mirror_across(in, packed.resampling);
    if (packed.resampling.y.step < 0) mirror_down(in, packed.resampling);
    return Sampling::kConvolve;
  }
  Sampling operator()(const Effect& effect) const {
    packed.effect = effect;
    return Sampling::kEffect;
  }
  Sampling operator()(const Blend& blend) const {
    packed.blend = blend;
    return blend.stencil ? Sampling::kPaste : Sampling::kBlend;
  }
  Sampling operator()(const Merging& merging) const {
    packed.merging = merging;
    return Sampling::kMerge;
  }
  Sampling operator()(const Maps& maps) const {
    const Map& finest = *std::ranges::max_element(maps, {}, &Map::interpolation);
    packed.cubic_slope = finest.cubic_slope;
    constexpr Sampling kByInterpolation[] = {Sampling::kNearest, Sampling::kBilinear,
                                             Sampling::kBicubic};
    return kByInterpolation[int(finest.interpolation)];
  }
};

bool ends_by_rounding_to(DType type, const Pass& pass) {
  bool rounds = false;
  if (pass.operations.empty() || !is_image_type(type)) return false;
  with_pixel_type(type, [&]<class T>(T) { rounds = pass.operations.back().holds<Round<T>>(); });
  return rounds;
}

}  // namespace

void Plan::add(const Clip& given, const Clip& out, const Pass& pass) {
  const Clip whole_input = pass.repeats_channel ? given.as_rgb() : given;
  Clip in = whole_input.view(pass.view);
  PackedPass packed;
  packed.sampling = std::visit(SamplerPacker{pass, packed, in}, pass.sampler);
  const DType from = in.first.type, to = out.first.type;
  if (from != to && !(is_image_type(from) && is_image_type(to))) {
    packed.sampling = Sampling::kConvert;
  }
  packed.in = in.first;
  packed.out = out.first;
  packed.element_size = static_cast<uint8_t>(info(in.first.type).size);
  packed.operations = extend(operations, pass.operations);
  packed.operations.count -= ends_by_rounding_to(out.first.type, pass);  // as the store does
  packed.table = extend(numbers, pass.table).first;
  for (const PixelOp& operation : pass.operations) {
    operation.visit([&]<class Op>(const Op&) { packed.reads |= Op::kReads; });
  }
  packed.maps = {static_cast<int>(maps.size()), static_cast<int>(pass.maps().size())};
  for (auto map = pass.maps().rbegin(); map != pass.maps().rend(); ++map) {
    maps.push_back(*map);
    maps.back().first_knot = extend(knots, map->knots).first;
    if (!map->fill_colour.empty()) packed.fill_colour = extend(numbers, map->fill_colour).first;
  }

  std::optional<double> exact_fill = pass.exact_fill;
  // Copying keeps a float's sign of zero and NaN payload. Integers are faster in the sampler.
  if (!exact_fill && packed.sampling == Sampling::kNearest && pass.maps().size() == 1 &&
      packed.fill_colour < 0 && info(in.first.type).is_float) {
    exact_fill = pass.maps()[0].fill;
  }
  if (exact_fill && keeps_values(packed) && !as_runs(packed).length) {
    packed.sampling = Sampling::kNearestBits;
    packed.fill_bits = element_bits(*exact_fill, out.first.type);
  }

  for (int64_t frame = 0; frame < in.frames; ++frame) {
    packed.in = in.frame(frame);
    packed.out = out.frame(frame);
    packed.frame = static_cast<int>(frame);
    if (pass.measured) {
      packed.measurement = pass.measured->measurement;
      measuring.push_back(passes.size());
      const Window& window = pass.measured->window;
      const bool is_by_place = packed.measurement.statistic == Statistic::kTileEqualizers;
      measured.emplace_back(packed).in =
          whole_input.frame(frame).view(is_by_place ? window : window.unmirrored());
    }
    passes.push_back(packed);
  }
}

void Plan::add(const Canvas& canvas, const Clip& shape, const Clip& out, const Pass& pass) {
  if (pass.maps().empty()) return add_by_quarters(canvas, out, pass);
  Pass sampling = pass;
  sampling.view = whole(pass.view.size);
  const size_t first = passes.size();
  add(shape.view(sampling.view), out, sampling);

  const int fill = static_cast<int>(numbers.size());
  for (int c = 0; c < passes[first].in.channels; ++c) {
    numbers.push_back(canvas.fill[c % canvas.fill.size()]);
  }
  for (PackedPass& packed : std::span(passes).subspan(first)) {
    if (packed.sampling == Sampling::kNearestBits) packed.sampling = Sampling::kNearest;
    packed.canvas = {static_cast<int>(parts.size()), static_cast<int>(canvas.parts.size())};
    packed.canvas_fill = fill;
    for (const auto& [clip, left, top, quarter] : canvas.parts) {
      const auto [height, width] = clip.first.size;
      const Rect seen = pass.view.sees({left, top, left + width, top + height});
      const Window mirror{{pass.view.x.step < 0 ? width - 1 : 0, pass.view.x.step},
                          {pass.view.y.step < 0 ? height - 1 : 0, pass.view.y.step},
                          clip.first.size};
      const Image image = (pass.repeats_channel ? clip.as_rgb() : clip).frame(packed.frame);
      parts.push_back({float(seen.left), float(seen.top), float(seen.right - 1),
                       float(seen.bottom - 1), image.view(mirror)});
    }
  }
}

// Each quarter is one image with padding, which the kernels for plain images handle best.
void Plan::add_by_quarters(const Canvas& canvas, const Clip& out, const Pass& pass) {
  for (const auto& [clip, left, top, quarter] : canvas.parts) {
    const Rect seen = pass.view.sees(quarter).within(pass.size);
    if (quarter.is_empty() || seen.is_empty()) continue;
    Pass piece = pass;
    piece.look_through(window_on(seen));
    Map shift = Map::of_shift(clip.first.size, {}, left, top, Border::kConstant);
    shift.look_through(std::exchange(piece.view, whole(clip.first.size)));
    shift.set_fill(canvas.fill);
    piece.add(std::move(shift));
    add(clip, out.view(window_on(seen)), piece);
  }
}

void Plan::add_blend(const Clip& in, const Clip& partner, const Clip& out, const Pass& pass) {
  add(in, out, pass);
  for (PackedPass& packed : std::span(passes).last(in.frames)) {
    packed.blend.partner = partner.frame(packed.frame).data;
  }
}

void Plan::add_padded(const Clip& in, int left, int top, const Clip& out, double fill) {
  Pass pass(in.first.size);
  pass.add(Map::of_shift(in.first.size, out.first.size, left, top, Border::kConstant));
  pass.exact_fill = fill;
  add(in, out, pass);
}

// A pass needs an input, so one pixel of the output stands in, out of sight.
void Plan::add_fill(const Clip& out, double fill) {
  add_padded(out.view(whole({1, 1})), -1, -1, out, fill);
}

void Plan::add_moments(const Clip& in, float* table) {
  PackedPass& packed = measured.emplace_back();
  packed.in = in.first, packed.slices = {in.stride_frame, int(in.frames)};
  packed.element_size = static_cast<uint8_t>(info(in.first.type).size);
  packed.measurement.statistic = Statistic::kMoments, packed.measured = table;
}

}  // namespace augfuse
