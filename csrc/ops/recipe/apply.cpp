#include "ops/recipe/apply.h"

#include <utility>

#include "core/error.h"
#include "ops/execute.h"
#include "ops/recipe/fusion.h"

namespace augfuse {
namespace {

// On the CPU, samples go through all their passes in groups whose intermediates stay in the cache.
constexpr size_t kCpuScratchBytes = 4 << 20;
constexpr size_t kScratchAlignment = 256;

// The legs of one sample: each of `kept` writes an intermediate, and each of `last` an output.
struct Route {
  int64_t sample;
  std::vector<Leg> kept, last;
  std::vector<Clip> intermediates;  // without their data
  size_t scratch_bytes = 0;
};

size_t bytes_of(const Clip& clip) {
  return divide_up<size_t>(clip.frames * clip.stride_frame * info(clip.first.type).size,
                           kScratchAlignment) *
         kScratchAlignment;
}

Clip intermediate_like(const Clip& input, Size size, DType type) {
  const int channels = input.first.channels;
  const int64_t plane = int64_t{size.height} * size.width;
  const Image packed{nullptr, int64_t{size.width} * channels, channels, 1, size, channels, type};
  const Image planar{nullptr, size.width, 1, plane, size, channels, type};
  return {channels == 3 && input.first.stride_c == 1 ? packed : planar, input.frames,
          plane * channels};
}

class Runner {
 public:
  Runner(const Context& context, const Recipe& recipe, const Batch& input,
         std::optional<double> mask_fill)
      : device_(context.device), recipe_(recipe), input_(input), mask_fill_(mask_fill) {}

  void run(Outputs& outputs, const Identities& identities, DType image_type) {
    identities.require_samples(input_.size());
    std::vector<Route> routes;
    for (int64_t sample = 0; sample < input_.size(); ++sample) {
      if (input_[sample].first.channels == 0) continue;
      routes.push_back(
          route(sample, recipe_.draw(identities, sample, input_[sample].first.size, {image_type})));
    }

    OutputSpec spec{input_.type, [&](Size size) { return recipe_.output_size(size); }};
    if (!mask_fill_) {
      if (recipe_.normalize) spec.type = recipe_.normalize->type;
      spec.channels_first = recipe_.channels_first;
    }
    outputs_ =
        recipe_.grid ? recipe_.grid->allocate(outputs, spec) : std::vector{outputs.allocate(spec)};

    const size_t budget = device_.gpu ? SIZE_MAX : kCpuScratchBytes * device_.threads.count();
    for (auto first = routes.begin(); first != routes.end();) {
      auto end = first;
      size_t bytes = 0;
      while (end != routes.end() && bytes < budget) bytes += end++->scratch_bytes;
      run_group({first, end}, bytes);
      first = end;
    }
  }

 private:
  Route route(int64_t sample, const Chain& chain) const {
    const Clip& input = input_[sample];
    require(chain.size == recipe_.output_size(chain.input), "the recipe's size varies by draw");
    Fusion fusion = mask_fill_ ? Fusion::for_mask(chain.input) : Fusion(chain.input, input_.type);
    fusion.add(chain);

    Route route{sample, {}, {}, {}};
    if (const std::optional<Grid>& grid = recipe_.grid) {
      grid->require_fits(chain.size, sample);
      if (grid->size) fusion.cut();
      for (int index = 0; index < grid->parts(); ++index) {
        Fusion part = fusion.tail();
        part.legs()[0].look_through(grid->part(index, chain.size));
        if (grid->size) part.resize(*grid->size);
        route.last.push_back(std::move(part.legs()[0]));
      }
    } else {
      route.last.push_back(std::move(fusion.legs().back()));
    }
    if (recipe_.normalize && !mask_fill_) {
      const auto scales =
          recipe_.normalize->scales(resolve_max_value(recipe_.max_value, input_.type));
      require(scales.size() == 1 || std::ssize(scales) == input.first.channels, "Normalize has ",
              scales.size(), " means, but the image of sample ", sample, " has ",
              input.first.channels, " channels");
      for (Leg& leg : route.last) leg.pass.scales = scales;
    }

    route.kept = std::move(fusion.legs());
    route.kept.pop_back();
    for (Leg& leg : route.kept) {
      route.intermediates.push_back(intermediate_like(input, leg.size, leg.prepare_to_keep()));
      route.scratch_bytes += bytes_of(route.intermediates.back());
    }
    return route;
  }

  char* scratch(size_t bytes) {
    if (bytes == 0) return nullptr;
    if (device_.gpu) return static_cast<char*>(device_.gpu->scratch(bytes));
    if (bytes > host_bytes_)
      host_scratch_ = std::make_unique_for_overwrite<char[]>(host_bytes_ = bytes);
    return host_scratch_.get();
  }

  // Plan i holds the i-th intermediate of every sample, and the last plan every output.
  void run_group(std::span<const Route> routes, size_t bytes) {
    char* memory = scratch(bytes);
    std::vector<Plan> plans;
    Plan last;
    for (const Route& route : routes) {
      plans.resize(std::max(plans.size(), route.kept.size()));
      Clip source = input_[route.sample];
      for (size_t i = 0; i < route.kept.size(); ++i) {
        Clip target = route.intermediates[i];
        target.first.data = std::exchange(memory, memory + bytes_of(target));
        plans[i].add(source.view(route.kept[i].view), target, route.kept[i].pass);
        source = target;
      }
      for (size_t part = 0; part < route.last.size(); ++part) {
        const Leg& leg = route.last[part];
        last.add(source.view(leg.view), outputs_[part][route.sample], leg.pass, mask_fill_);
      }
    }
    for (const Plan& plan : plans) execute(device_, plan);
    execute(device_, last);
  }

  const Device& device_;
  const Recipe& recipe_;
  const Batch& input_;
  const std::optional<double> mask_fill_;  // set if the input is a mask
  std::vector<Batch> outputs_;
  std::unique_ptr<char[]> host_scratch_;
  size_t host_bytes_ = 0;
};

}  // namespace

void augment_images(const Context& context, const Recipe& recipe, const Identities& identities,
                    const Batch& images) {
  require_image_type(images.type);
  Runner(context, recipe, images, std::nullopt).run(context.outputs, identities, images.type);
}

void augment_masks(const Context& context, const Recipe& recipe, const Identities& identities,
                   const Batch& images, const Batch& masks) {
  const DTypeInfo& type = info(masks.type);
  require(!type.is_float && masks.type != DType::kUnsupported,
          "mask must have an integer or bool type, but has ", masks.type);
  require(recipe.mask_fill >= std::max(type.lowest, -0x1p53) &&
              recipe.mask_fill <= std::min(type.highest, 0x1p53),
          "mask_fill is ", recipe.mask_fill, ", which a ", masks.type, " mask cannot hold");
  require(masks.size() == images.size(), "there are ", masks.size(), " masks for ", images.size(),
          " images");
  for (int64_t sample = 0; sample < masks.size(); ++sample) {
    const Clip &mask = masks[sample], &image = images[sample];
    require(mask.first.size == image.first.size && mask.frames == image.frames, "mask of sample ",
            sample, " has ", mask.frames, " frame(s) of ", mask.first.size,
            " pixels, but its image has ", image.frames, " of ", image.first.size);
  }
  Runner(context, recipe, masks, recipe.mask_fill).run(context.outputs, identities, images.type);
}

Layout mask_layout(Layout image, int rank) {
  const int without_channels = image.leading_axes() + 2;
  if (rank == without_channels) return {image.batch, image.frame_letter};
  require(image.channels && rank == without_channels + 1, "mask has ", rank,
          " axes, but must have the image's layout, ", image.name(), ", with or without C");
  return image;
}

}  // namespace augfuse
