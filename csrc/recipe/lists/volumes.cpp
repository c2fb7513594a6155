// The phases of a `SampleList` whose recipes are for volumes.
#include <algorithm>

#include "core/error.h"
#include "recipe/apply.h"
#include "recipe/lists/sample_list.h"
#include "recipe/volumes/foreground.h"
#include "recipe/volumes/running.h"

namespace augfuse {
namespace {

Extent checked_extent(const Clip& clip, Role role) {
  return augfuse::checked_extent({clip.frames, clip.first.size.height, clip.first.size.width},
                                 "its " + std::string(name_of(role)));
}

Triple read_spacing(const Tensor& tensor) {
  const std::vector<double> sides = read_numbers(tensor, "spacing");
  const auto is_sound = [](double side) { return side >= kLeastSpacing && side <= kMostSpacing; };
  require(sides.size() == 3 && std::ranges::all_of(sides, is_sound),
          "its spacing must be the voxel's depth, height and width, each from ", kLeastSpacing,
          " to ", kMostSpacing);
  return {sides[0], sides[1], sides[2]};
}

Clip channel_of(Clip clip, int channel) {
  clip.first = clip.first.advanced(channel * clip.first.stride_c);
  clip.first.channels = 1, clip.first.stride_c = 1;
  return clip;
}

}  // namespace

void SampleList::draw_volumes(const Device& device) {
  require(options_.layout.has_depth(),
          "a recipe for volumes takes the layout DHW, CDHW or DHWC, not ", options_.layout.name());
  require(!options_.pad_to, "pad_to is for flat images; use volumes.CenterPatch");
  require(options_.extents.empty() || std::ssize(options_.extents) == samples(),
          "sizes must hold three sides for each volume");
  boxes_.resize(samples());
  for_samples(device.threads, samples(), [&](int64_t sample) {
    read_shapes(sample);
    const GivenVolume given = given_volume(sample, device);
    for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) {
      for (int64_t input : fields_of_sample_[sample]) draw_volume(recipe, input, given, device);
    }
    const bool is_cut = extent_of(clips_[sample]) != given.extent;
    for (int64_t input : fields_of_sample_[sample]) {
      if (!has_pixels(inputs_[input].role)) continue;
      const Extent own = checked_extent(clips_[input], inputs_[input].role);
      const bool may_be_part = is_cut && is_moved(input) && boxes_[sample];
      require(own == given.extent || (may_be_part && own == boxes_[sample]->extent), "its ",
              name_of(inputs_[input].role), " is ", to_string(own), ", but its image is ",
              to_string(given.extent));
    }
  });
}

GivenVolume SampleList::given_volume(int64_t sample, const Device& device) const {
  GivenVolume given{options_.extents.empty() ? checked_extent(clips_[sample], Role::kImage)
                                             : options_.extents[sample]};
  given.mask_fill = recipes_[0]->mask_fill;
  for (int64_t input : fields_of_sample_[sample]) {
    const auto& [tensor, is_decoded, role, owner, channels_first, flip, gives] = inputs_[input];
    require(is_decoded, "a recipe for volumes takes arrays, not files");
    if (role == Role::kSpacing) {
      given.spacing = read_spacing(tensor);
    } else if (role == Role::kForeground) {
      given.foreground = read_numbers(tensor, "foreground");
      require(given.foreground->size() % kForegroundColumns == 0,
              "its foreground must be what volumes.find_foreground gives");
    } else {
      require(has_pixels(role), "a recipe for volumes cannot move ", name_of(role));
      require_fit_for(role == Role::kImage ? Role::kMap : role, *recipes_[0], tensor.type);
      const bool can_guide = role == Role::kMask && (!device.gpu || gives == Gives::kNothing) &&
                             extent_of(clips_[input]) == given.extent &&
                             clips_[input].first.channels;
      if (can_guide && !given.mask) given.mask = clips_[input];
    }
  }
  return given;
}

void SampleList::draw_volume(size_t recipe, int64_t input, const GivenVolume& given,
                             const Device& device) {
  const Input& field = inputs_[input];
  const Image& first = clips_[input].first;
  Job& own = job(recipe, input);
  if (field.role == Role::kImage) {
    GivenVolume volume = given;
    volume.channels = first.channels;
    own.own_draw = Drawer(*recipes_[recipe], who_, DType::kFloat32, options_.drawing)
                       .draw_volume(field.sample, std::move(volume));
  }
  if (!is_moved(input)) return;
  if (field.role == Role::kSpacing) {
    own.outputs = {{{nullptr, coordinate_type(field.tensor.type), {3}, {}}}};
    return;
  }
  const DrawnVolume& drawn = *draw_of(recipe, input).volume;
  std::optional<Box>& read = boxes_[field.sample];
  for (int channel = 0; channel < first.channels; ++channel) {
    const Chain& chain =
        own.chains.emplace_back(drawn, field.role, channel, first.type, device.gpu != nullptr);
    read = chain.passes[0].box.around(read.value_or(chain.passes[0].box));
  }
  const Layout layout = layout_of(input);
  Shape shape = field.tensor.shape;
  std::ranges::copy(drawn.extent, shape.begin() + layout.frame_axis());
  const DType type = holds_classes(field.role) ? first.type : DType::kFloat32;
  own.outputs = {{{nullptr, type, shape, {}}, layout}};
}

// A volume is large enough for all threads to share each of its passes.
void SampleList::run_volumes(const Device& device) {
  std::vector<ChainRun> runs;
  for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) {
    for (int64_t input = 0; input < std::ssize(inputs_); ++input) {
      const Input& field = inputs_[input];
      if (!is_moved(input) || !faults_[field.sample].empty()) continue;
      const Job& own = job(recipe, input);
      const DrawnVolume& drawn = *draw_of(recipe, input).volume;
      if (field.role == Role::kSpacing) write_coordinates(drawn.spacing, own.outputs[0].tensor);
      for (int channel = 0; const Chain& chain : own.chains) {
        const Clip out = clip_of(own.outputs[0].tensor, layout_of(input), "the output");
        const bool is_whole = extent_of(clips_[input]) == drawn.given.extent;
        runs.push_back({&chain, channel_of(clips_[input], channel), channel_of(out, channel),
                        is_whole ? Extent{} : boxes_[field.sample]->first,
                        fill_of(*recipes_[recipe], field.role)});
        ++channel;
      }
    }
  }
  run_chains(device, runs);
}

}  // namespace augfuse
