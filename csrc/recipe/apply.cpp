#include "recipe/apply.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "kernels/execute.h"
#include "recipe/fusion.h"

namespace augfuse {
namespace {

// On the CPU, samples go through all their passes in groups whose intermediates stay in the cache.
constexpr size_t kCpuScratchBytes = 4 << 20;
constexpr size_t kScratchAlignment = 256;

size_t bytes_of(const Clip& clip) {
  const size_t bytes = clip.frames * clip.stride_frame * info(clip.first.type).size;
  return divide_up(bytes, kScratchAlignment) * kScratchAlignment;
}

// Without its data.
Clip intermediate_for(const Clip& input, const Fusion::Kept& kept) {
  const int channels = kept.channels;
  const Size size = kept.pass.size;
  const int64_t plane = int64_t{size.height} * size.width;
  const Image packed{nullptr,  int64_t{size.width} * channels, channels, 1, size, channels,
                     kept.type};
  const Image planar{nullptr, size.width, 1, channels > 1 ? plane : 1, size, channels, kept.type};
  return {channels == 3 && input.first.stride_c == 1 ? packed : planar, input.frames,
          plane * channels};
}

// The kernels interpolate only images' types, so a map of another type goes by way of float32.
void interpolate_as_float32(Fusion& fusion, Size input, int channels) {
  fusion.cut();
  Pass widening(input);
  widening.look_through(
      std::exchange(fusion.kept[0].pass.view, whole(fusion.kept[0].pass.view.size)));
  fusion.kept.insert(fusion.kept.begin(), {widening, DType::kFloat32, channels});
}

class Runner {
 public:
  Runner(const Context& context, const Recipe& recipe, Role role, double mask_fill,
         const Batch& input)
      : device_(context.device),
        recipe_(recipe),
        role_(role),
        mask_fill_(mask_fill),
        input_(input) {
    const OutputSteps& output = recipe.output;
    OutputSpec spec{input.type, [&](Size size) { return recipe.output_size(size); }};
    if (role == Role::kImage) {
      spec.type = output.normalize ? output.normalize->type : recipe.output_values(input.type).type;
      if (recipe.has_channel_rule)
        spec.channels = [&](int given) { return recipe.output_channels(given); };
      spec.channels_first = output.channels_first;
    }
    outputs_ = output.grid ? output.grid->allocate(context.outputs, spec)
                           : std::vector{context.outputs.allocate(spec)};
  }

  void run(std::span<const DrawnSample> samples) {
    const size_t budget = device_.gpu ? SIZE_MAX : kCpuScratchBytes * device_.threads.count();
    std::vector<Entry> group;
    group.reserve(samples.size());
    size_t bytes = 0;
    for (int64_t row = 0; row < input_.size(); ++row) {
      // An image without objects has no masks.
      if (input_[row].first.channels == 0 || input_[row].frames == 0) continue;
      group.push_back({row, fuse(samples[row], input_[row].first.channels)});
      for (const Fusion::Kept& kept : group.back().fusion.kept) {
        require(kept.pass.size.can_be_stored(), "an image of ", kept.pass.size,
                " is too large to store");
        bytes += bytes_of(intermediate_for(input_[row], kept));
      }
      if (bytes < budget) continue;
      run_group(group, std::exchange(bytes, 0));
      group.clear();
    }
    run_group(group, bytes);
  }

 private:
  struct Entry {
    int64_t row;
    Fusion fusion;
  };

  Fusion fuse(const DrawnSample& sample, int channels) const {
    Fusion fusion(sample, role_, input_.type, channels);
    const auto& [normalize, channels_first, grid] = recipe_.output;
    const bool resizes_tiles = grid && grid->size;
    if (resizes_tiles) {
      require(sample.after_normalize.empty(),
              "GridSplit cannot resize what was erased after Normalize");
      fusion.cut();
    }
    if (role_ == Role::kMask) fusion.last.exact_fill = mask_fill_;
    if (role_ == Role::kMap && !is_image_type(input_.type)) {
      require(!resizes_tiles, "GridSplit cannot resize a ", input_.type,
              " map; give it as float32");
      if (fusion.kept.empty() && fusion.last.interpolation() == Interpolation::kNearest) {
        fusion.last.exact_fill = 0;
      } else {
        interpolate_as_float32(fusion, sample.input, channels);
      }
    }
    if (role_ == Role::kImage && normalize) {
      const int means = static_cast<int>(normalize->means.size());
      const int left = recipe_.output_channels(channels);
      require(means == 1 || means == left, "Normalize has ", means,
              " means, but the image of sample ", sample.index, " has ", left, " channels");
      normalize->add_to(fusion.last, recipe_.output_values(input_.type).levels);
      std::ranges::copy(sample.after_normalize, std::back_inserter(fusion.last.operations));
    }
    return fusion;
  }

  char* scratch(size_t bytes) {
    if (bytes == 0) return nullptr;
    if (device_.gpu) return static_cast<char*>(device_.gpu->scratch(bytes));
    if (bytes > host_bytes_) {
      host_scratch_ = std::make_unique_for_overwrite<char[]>(bytes);
      host_bytes_ = bytes;
    }
    return host_scratch_.get();
  }

  // Plan i holds the i-th intermediate of every sample, and the last plan every output.
  void run_group(std::span<const Entry> group, size_t bytes) {
    char* memory = scratch(bytes);
    std::vector<Plan> plans;
    Plan last;
    last.passes.reserve(group.size());
    if (group.size() > 1) last.maps.reserve(group.size());
    for (const auto& [row, fusion] : group) {
      plans.resize(std::max(plans.size(), fusion.kept.size()));
      Clip source = input_[row];
      for (size_t i = 0; i < fusion.kept.size(); ++i) {
        Clip target = intermediate_for(input_[row], fusion.kept[i]);
        target.first.data = std::exchange(memory, memory + bytes_of(target));
        plans[i].add(std::exchange(source, target), target, fusion.kept[i].pass);
      }
      if (const std::optional<Grid>& grid = recipe_.output.grid) {
        for (int i = 0; i < grid->parts(); ++i) {
          last.add(source, outputs_[i][row],
                   fusion.part(grid->part(i, fusion.last.size), grid->size));
        }
      } else {
        last.add(source, outputs_[0][row], fusion.last);
      }
    }
    for (Plan& plan : plans) execute(device_, plan);
    execute(device_, last);
  }

  const Device& device_;
  const Recipe& recipe_;
  const Role role_;
  const double mask_fill_;
  const Batch& input_;
  std::vector<Batch> outputs_;
  std::unique_ptr<char[]> host_scratch_;
  size_t host_bytes_ = 0;
};

void require_fit_for(Role role, const Recipe& recipe, DType type) {
  if (role == Role::kImage) return require_image_type(type);
  require(type != DType::kUnsupported, name_of(role), " must hold real numbers");
  const double fill = role == Role::kMask ? recipe.mask_fill : 0;
  require(fill >= info(type).lowest && fill <= info(type).highest, "mask_fill is ", fill,
          ", which a ", type, " mask cannot hold");
}

}  // namespace

void apply(const Context& context, const Recipe& recipe, std::span<const DrawnSample> samples,
           std::span<const Clip> images, Role role, const Batch& field) {
  require_fit_for(role, recipe, field.type);
  require(field.size() == std::ssize(images), name_of(role), " has ", field.size(),
          " samples, but there are ", images.size(), " images");
  for (int64_t row = 0; row < field.size(); ++row) {
    const Clip &clip = field[row], &image = images[row];
    require(clip.first.size == image.first.size && clip.frames == image.frames, name_of(role),
            " of sample ", samples[row].index, " has ", clip.frames, " frame(s) of ",
            clip.first.size, " pixels, but its image has ", image.frames, " of ", image.first.size);
    if (recipe.output.grid) recipe.output.grid->require_fits(samples[row].size, samples[row].index);
  }
  if (role == Role::kImage && recipe.inverse_of)
    return Runner(context, recipe, Role::kMask, 0, field).run(samples);
  if (role == Role::kImage && recipe.clamps) {
    recipe.range_check.look_at(context.device, field, recipe.levels);
  }
  Runner(context, recipe, role, recipe.mask_fill, field).run(samples);
}

Layout layout_beside(Layout image, Role role, int rank, bool channels_first) {
  const int without_channels = image.leading_axes() + 2;
  require(rank == without_channels || rank == without_channels + 1, name_of(role), " has ", rank,
          " axes, but must have the image's layout, ", image.name(), ", with or without C");
  const bool channels = rank > without_channels;
  return {image.batch, image.frame_letter, channels, channels && channels_first};
}

}  // namespace augfuse
