#include "core/plan.h"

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
  Sampling operator()(const Blend& blend) const {
    packed.blend = blend;
    return Sampling::kBlend;
  }
  Sampling operator()(const Merging& merging) const {
    packed.merging = merging;
    return Sampling::kMerge;
  }
  Sampling operator()(const Maps&) const {
    return pass.interpolation() == Interpolation::kNearest ? Sampling::kNearest
                                                           : Sampling::kBilinear;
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
      measured.emplace_back(packed).in =
          whole_input.frame(frame).view(pass.measured->window.unmirrored());
    }
    passes.push_back(packed);
  }
}

}  // namespace augfuse
