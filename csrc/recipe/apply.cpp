#include "recipe/apply.h"

#include <algorithm>
#include <numeric>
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

// A sample's intermediates take turns in two buffers, unless branches read earlier ones again.
std::vector<size_t> buffers_for(const Clip& input, const Fusion& fusion) {
  const size_t count = fusion.kept.size();
  std::vector<size_t> bytes(fusion.has_branches() ? count : std::min<size_t>(count, 2));
  for (size_t i = 0; i < count; ++i) {
    const Fusion::Kept& kept = fusion.kept[i];
    require(kept.pass.size.can_be_stored(), "an image of ", kept.pass.size,
            " is too large to store");
    size_t& own = bytes[i % bytes.size()];
    own = std::max(own, bytes_of(intermediate_for(input, kept)));
  }
  return bytes;
}

size_t sum_of(std::span<const size_t> bytes) { return std::reduce(bytes.begin(), bytes.end()); }

// Of the largest table that a pass's measurement fills, which for a deep histogram is not small.
size_t measured_bytes(const Clip& input, const Fusion& fusion) {
  const auto numbers = [&](const Pass& pass) {
    return pass.measured ? pass.measured->measurement.table_size(input.first.channels) : 0;
  };
  size_t most = numbers(fusion.last);
  for (const Fusion::Kept& kept : fusion.kept) most = std::max(most, numbers(kept.pass));
  return most * input.frames * sizeof(float);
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
  Runner(const Device& device, const Recipe& recipe, Role role, const Batch& input,
         const std::vector<Batch>& outputs, std::span<const Canvas> canvases)
      : device_(device),
        recipe_(recipe),
        role_(role),
        input_(input),
        outputs_(outputs),
        canvases_(canvases) {}

  void run(std::span<const DrawnSample> samples) {
    std::optional<RangeCheck> range_check;
    if (role_ == Role::kImage && recipe_.trusts_levels()) {
      range_check.emplace(device_, input_, recipe_.levels, recipe_.checked_calls);
    }
    const size_t budget = device_.gpu ? SIZE_MAX : kCpuScratchBytes * device_.threads.count();
    std::vector<Entry> group;
    group.reserve(samples.size());
    size_t bytes = 0;
    for (int64_t row = 0; row < input_.size(); ++row) {
      const Clip& input = input_[row];
      // An image without objects has no masks.
      if (input.first.channels == 0 || input.frames == 0) continue;
      Fusion fusion = fuse(samples[row], input.first.channels);
      if (const auto watch = range_check ? range_check->watch_for(row) : std::nullopt) {
        fusion.watch(*watch, input.first.size, input_.type, input.first.channels);
      }
      if (is_on_canvas(row)) {
        fusion.read_canvas(input.first.size, input_.type, input.first.channels,
                           fill_of(recipe_, role_));
      }
      std::vector<size_t> buffers = buffers_for(input, fusion);
      bytes += sum_of(buffers) + measured_bytes(input, fusion);
      group.push_back({row, std::move(fusion), std::move(buffers)});
      if (bytes < budget) continue;
      run_group(group);
      group.clear(), bytes = 0;
    }
    run_group(group);
    if (range_check && !samples.empty()) range_check->finish(samples[0].index);
  }

 private:
  struct Entry {
    int64_t row;
    Fusion fusion;
    std::vector<size_t> buffers;
  };

  bool is_on_canvas(int64_t row) const {
    return !canvases_.empty() && !canvases_[row].parts.empty();
  }

  Fusion fuse(const DrawnSample& sample, int channels) const {
    Fusion fusion(sample, role_, input_.type, channels);
    const auto& [normalize, channels_first, grid, gives_tensors] = recipe_.output;
    const bool resizes_tiles = grid && grid->size;
    if (resizes_tiles) {
      require(sample.after_normalize.empty(),
              "GridSplit cannot resize what was erased after Normalize");
      fusion.cut();
    }
    if (holds_classes(role_)) fusion.last.exact_fill = fill_of(recipe_, role_);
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
    if (!grid) fusion.skip_final_copy();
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
  void run_group(std::span<const Entry> group) {
    size_t bytes = 0;
    for (const Entry& entry : group) bytes += sum_of(entry.buffers);
    char* memory = scratch(bytes);
    std::vector<Plan> plans;
    Plan last;
    last.passes.reserve(group.size());
    if (group.size() > 1) last.maps.reserve(group.size());
    for (const auto& [row, fusion, buffers] : group) {
      plans.resize(std::max(plans.size(), fusion.kept.size()));
      std::vector<Clip> written;
      const auto add = [&, row = row](Plan& plan, const Clip& target, const Pass& pass,
                                      std::optional<int> source = {}) {
        if (!written.empty())
          return plan.add(source ? written[*source] : written.back(), target, pass);
        is_on_canvas(row) ? plan.add(canvases_[row], input_[row], target, pass)
                          : plan.add(input_[row], target, pass);
      };
      for (size_t i = 0; i < fusion.kept.size(); ++i) {
        const Fusion::Kept& kept = fusion.kept[i];
        Clip target = intermediate_for(input_[row], kept);
        target.first.data = memory + sum_of(std::span(buffers).first(i % buffers.size()));
        if (kept.partner) {
          plans[i].add_blend(written.back(), written[*kept.partner], target, kept.pass);
        } else {
          add(plans[i], target, kept.pass, kept.source);
        }
        written.push_back(target);
      }
      memory += sum_of(buffers);
      if (const std::optional<Grid>& grid = recipe_.output.grid) {
        for (int i = 0; i < grid->parts(); ++i) {
          add(last, outputs_[i][row], fusion.part(grid->part(i, fusion.last.size), grid->size));
        }
      } else {
        add(last, outputs_[0][row], fusion.last);
      }
    }
    for (Plan& plan : plans) execute(device_, plan);
    execute(device_, last);
  }

  const Device& device_;
  const Recipe& recipe_;
  const Role role_;
  const Batch& input_;
  const std::vector<Batch>& outputs_;
  const std::span<const Canvas> canvases_;
  std::unique_ptr<char[]> host_scratch_;
  size_t host_bytes_ = 0;
};

// Backwards, what stands for the image is a mask that shows what the output saw.
Role role_within(const Recipe& recipe, Role role) {
  return role == Role::kImage && recipe.inverse_of ? Role::kInstances : role;
}

}  // namespace

void require_fit_for(Role role, const Recipe& recipe, DType type) {
  if (role == Role::kImage) return require_image_type(type);
  if (!recipe.inverse_of) recipe.require_to_take(role);
  require(type != DType::kUnsupported, name_of(role), " must hold real numbers");
  const double fill = fill_of(recipe, role);
  require(fill >= info(type).lowest && fill <= info(type).highest, "mask_fill is ", fill,
          ", which a ", type, " mask cannot hold");
}

double fill_of(const Recipe& recipe, Role role) {
  return role == Role::kMask ? recipe.mask_fill : 0;
}

std::vector<Batch> allocate_outputs(Outputs& outputs, const Recipe& recipe, Role role, DType type,
                                    std::optional<Size> drawn) {
  require_fit_for(role, recipe, type);
  const OutputSteps& output = recipe.output;
  const auto size_for = [&](Size input) {
    const std::optional<Size> size = drawn ? drawn : recipe.output_size(input);
    require(size.has_value(), "the recipe's size varies by draw, so its results are no one array");
    return *size;
  };
  OutputSpec spec{type, size_for};
  if (role_within(recipe, role) == Role::kImage) {
    spec.type = output.normalize ? output.normalize->type : recipe.output_values(type).type;
    if (recipe.has_channel_rule) {
      spec.channels = [&](int given) { return recipe.output_channels(given); };
    }
    spec.channels_first = output.channels_first;
  }
  return output.grid ? output.grid->allocate(outputs, spec) : std::vector{outputs.allocate(spec)};
}

void run_passes(const Device& device, const Recipe& recipe, std::span<const DrawnSample> samples,
                Role role, const Batch& field, const std::vector<Batch>& outputs,
                std::span<const Canvas> canvases) {
  Runner(device, recipe, role_within(recipe, role), field, outputs, canvases).run(samples);
}

void require_beside(int64_t sample, const Clip& image, Role role, const Clip& clip) {
  require(clip.first.size == image.first.size && clip.frames == image.frames, name_of(role),
          " of sample ", sample, " has ", clip.frames, " frame(s) of ", clip.first.size,
          " pixels, but its image has ", image.frames, " of ", image.first.size,
          role == Role::kInstances
              ? "; in DALI, masks of shape (objects, height, width) need the layout CHW"
              : "");
}

void apply(const Context& context, const Recipe& recipe, std::span<const DrawnSample> samples,
           std::span<const Clip> images, Role role, const Batch& field) {
  require(!recipe.works_by_object, "a recipe that joins or drops objects takes a list of samples");
  require(field.size() == std::ssize(images), name_of(role), " has ", field.size(),
          " samples, but there are ", images.size(), " images");
  for (int64_t row = 0; row < field.size(); ++row) {
    const DrawnSample& sample = samples[row];
    require_beside(sample.index, images[row], role, field[row]);
    if (recipe.output.grid) recipe.output.grid->require_fits(sample.size, sample.index);
  }
  run_passes(context.device, recipe, samples, role, field,
             allocate_outputs(context.outputs, recipe, role, field.type));
}

Layout layout_beside(Layout image, Role role, int rank, bool channels_first) {
  const int without_channels = image.leading_axes() + 2;
  require(rank == without_channels || rank == without_channels + 1, name_of(role), " has ", rank,
          " axes, but must have the image's layout, ", image.name(), ", with or without C");
  const bool channels = rank > without_channels;
  return {image.batch, image.frame_letter, channels, channels && channels_first};
}

}  // namespace augfuse
