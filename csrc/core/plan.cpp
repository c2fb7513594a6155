#include "core/plan.h"

namespace augfuse {
namespace {

template <class T>
Range extend(std::vector<T>& table, const std::vector<T>& rows) {
  const Range range{static_cast<int>(table.size()), static_cast<int>(rows.size())};
  table.insert(table.end(), rows.begin(), rows.end());
  return range;
}

Sampling sampling_of(const Pass& pass, DType in, DType out) {
  if (in != out && !(is_image_type(in) && is_image_type(out))) return Sampling::kConvert;
  if (pass.merging) return Sampling::kMerge;
  if (pass.blend) return Sampling::kBlend;
  if (pass.convolution) return Sampling::kConvolve;
  if (pass.resampling) return Sampling::kResize;
  if (pass.maps.empty()) return Sampling::kSamePixel;
  return pass.interpolation() == Interpolation::kNearest ? Sampling::kNearest : Sampling::kBilinear;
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
  packed.resampling = pass.resampling.value_or(Resampling{});
  packed.convolution = pass.convolution.value_or(Convolution{});
  packed.blend = pass.blend.value_or(Blend{});
  packed.merging = pass.merging.value_or(Merging{});
  if (pass.convolution ? packed.resampling.x.step < 0 : pass.resampling && in.first.stride_x < 0) {
    mirror_across(in, packed.resampling);
  }
  if (pass.convolution && packed.resampling.y.step < 0) mirror_down(in, packed.resampling);
  packed.in = in.first;
  packed.out = out.first;
  packed.sampling = sampling_of(pass, in.first.type, out.first.type);
  packed.element_size = static_cast<uint8_t>(info(in.first.type).size);
  packed.operations = extend(operations, pass.operations);
  packed.operations.count -= ends_by_rounding_to(out.first.type, pass);  // as the store does
  packed.table = extend(numbers, pass.table).first;
  for (const PixelOp& operation : pass.operations) {
    operation.visit([&]<class Op>(const Op&) { packed.reads |= Op::kReads; });
  }
  packed.maps = {static_cast<int>(maps.size()), static_cast<int>(pass.maps.size())};
  for (auto map = pass.maps.rbegin(); map != pass.maps.rend(); ++map) {
    maps.push_back(*map);
    maps.back().first_knot = extend(knots, map->knots).first;
    if (!map->fill_colour.empty()) packed.fill_colour = extend(numbers, map->fill_colour).first;
  }

  std::optional<double> exact_fill = pass.exact_fill;
  // Copying keeps a float's sign of zero and NaN payload. Integers are faster in the sampler.
  if (!exact_fill && packed.sampling == Sampling::kNearest && pass.maps.size() == 1 &&
      packed.fill_colour < 0 && info(in.first.type).is_float) {
    exact_fill = pass.maps[0].fill;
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
      packed.measured = static_cast<int>(numbers.size());
      numbers.resize(numbers.size() + packed.measurement.table_size(in.first.channels));
      measured.emplace_back(packed).in =
          whole_input.frame(frame).view(pass.measured->window.unmirrored());
    }
    passes.push_back(packed);
  }
}

}  // namespace augfuse
