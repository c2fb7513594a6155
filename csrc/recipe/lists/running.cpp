// The last phase of a `SampleList`: it fills the outputs.
#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "cpu/parallel.h"
#include "kernels/execute.h"
#include "recipe/apply.h"
#include "recipe/labels/arrays.h"
#include "recipe/lists/sample_list.h"
#include "recipe/mixing.h"
#include "recipe/region.h"

namespace augfuse {
namespace {

// A rough guess. A file is parsed down to the last row of the region that is read.
double nanoseconds_for(const Clip& clip, const std::optional<Window>& region) {
  const auto [height, width] = clip.first.size;
  if (!region) return 2000 + 0.5 * height * width * clip.frames;
  const double parsed = double(region->y.first + region->size.height) * width;
  return 2000 + (4 * parsed + 2.0 * region->size.height * region->size.width) * clip.frames;
}

}  // namespace

void SampleList::run(const Device& device, const Decode& decode) {
  if (recipes_[0]->takes_volumes) return run_volumes(device);
  if (device.gpu) return run_on_gpu(device);
  std::vector<double> costs(samples());
  for (size_t input = 0; input < inputs_.size(); ++input) {
    if (is_moved(input))
      costs[inputs_[input].sample] += nanoseconds_for(clips_[input], regions_[input]);
  }
  // The slowest go first, so that the threads end together.
  std::vector<int64_t> order(wanted());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int64_t sample) { return costs[sample]; });
  const double nanoseconds = std::reduce(costs.begin(), costs.end());
  Threads own_thread;
  const Device each{wanted() == 1 ? device.threads : own_thread};
  const auto run_sample = [&](int64_t turn) {
    for_sample(order[turn], [&] {
      for (int64_t input : fields_of_sample_[order[turn]]) {
        if (!is_moved(input)) continue;
        is_label(input) ? write_labels(each, input) : move_pixels(each, input, decode);
      }
    });
  };
  cpu::parallel_for(device.threads, cpu::useful_workers(device.threads, nanoseconds), wanted(),
                    run_sample);
}

// The same field of another sample.
const Clip& SampleList::partners_clip(int64_t input, int64_t partner) const {
  const std::vector<int64_t>&own = fields_of_sample_[inputs_[input].sample],
        &others = fields_of_sample_[partner];
  const int64_t field = std::ranges::find(own, input) - own.begin();
  require(others.size() == own.size() && inputs_[others[field]].role == inputs_[input].role,
          "samples that are joined must have the same fields");
  const Clip &a = clips_[input], &b = clips_[others[field]];
  require(
      a.first.type == b.first.type && a.first.channels == b.first.channels && a.frames == b.frames,
      "the ", name_of(inputs_[input].role), " of sample ", inputs_[input].sample, " has ", a.frames,
      " frame(s) of ", a.first.channels, " channel(s) in ", a.first.type,
      ", and cannot be joined with that of sample ", partner, ", which has ", b.frames, " of ",
      b.first.channels, " in ", b.first.type);
  return b;
}

void SampleList::add_to(Group& group, size_t recipe, int64_t input, const Clip& clip) {
  DrawnSample sample = draw_of(recipe, input);
  Clip source = clip;
  Canvas canvas;
  for (const Placement& image : sample.mosaic) {
    canvas.parts.push_back(
        {partners_clip(input, image.sample), image.left, image.top, image.quarter});
  }
  if (!canvas.parts.empty()) {
    canvas.fill = inputs_[input].role == Role::kImage ? sample.mosaic_fill : std::vector{0.0f};
    source.first.data = nullptr, source.first.size = sample.input;
    source.first.stride_x = source.first.stride_y = source.stride_frame = 0;
  } else if (regions_[input]) {
    start_within(*regions_[input], sample);
  } else {
    start_from(clip.first.size, sample);
  }

  const std::vector<Batch> targets = targets_of(recipe, input);
  group.targets.resize(targets.size(), {targets[0].type, {}});
  for (size_t tile = 0; tile < targets.size(); ++tile) {
    const Clip& target = targets[tile][0];
    group.targets[tile].samples.push_back(options_.pad_to ? target.view(whole(sample.size))
                                                          : target);
  }
  group.inputs.type = clip.first.type;
  group.inputs.samples.push_back(source);
  group.canvases.push_back(std::move(canvas));
  group.samples.push_back(std::move(sample));
}

void SampleList::add_mixing(Plan& plan, const Device& device, size_t recipe, int64_t input) {
  const int64_t sample = inputs_[input].sample, partner = mixing_partners_[sample];
  const Clip &own = clips_[input], &other = partners_clip(input, partner);
  require(own.first.stride_x == other.first.stride_x &&
              own.first.stride_y == other.first.stride_y &&
              own.first.stride_c == other.first.stride_c,
          "images that are mixed must be laid out alike");
  require(!options_.pad_to, "samples are padded before they are mixed");
  const std::vector<uint8_t>& bytes = job(recipe, sample).stencil;
  const void* stencil = bytes.empty() ? nullptr : bytes.data();
  if (stencil && device.gpu) stencil = device.gpu->upload(std::as_bytes(std::span(bytes)));
  const Mix mix = partner == sample ? Mix{} : draw_of(recipe, sample).mix;
  require(inputs_[input].role == Role::kImage || mix.own_share == 1, "a ",
          name_of(inputs_[input].role), " cannot be blended");
  if (own.first.channels == 0) return;
  add_mixed(plan, mix, static_cast<const uint8_t*>(stencil), own, other,
            targets_of(recipe, input)[0][0]);
}

void SampleList::add_padding(Plan& plan, size_t recipe, int64_t input) {
  if (!options_.pad_to) return;
  const Clip target = targets_of(recipe, input)[0][0];
  const Size own = draw_of(recipe, input).size, all = target.first.size;
  for (const Rect margin :
       {Rect{own.width, 0, all.width, own.height}, Rect{0, own.height, all.width, all.height}}) {
    if (margin.is_empty() || target.first.channels == 0) continue;
    plan.add_fill(target.view(window_on(margin)), fill_of(*recipes_[recipe], inputs_[input].role));
  }
}

void SampleList::move_pixels(const Device& device, int64_t input, const Decode& decode) {
  const auto run_recipes = [&](const Clip& clip) {
    for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) {
      Plan plan;
      if (recipes_[recipe]->stage == Stage::kMixing) {
        add_mixing(plan, device, recipe, input);
      } else {
        Group one;
        add_to(one, recipe, input, clip);
        run_passes(device, *recipes_[recipe], one.samples, inputs_[input].role, one.inputs,
                   one.targets, one.canvases);
      }
      add_padding(plan, recipe, input);
      execute(device, plan);
    }
  };
  regions_[input] ? decode(input, *regions_[input], run_recipes) : run_recipes(clips_[input]);
}

void SampleList::write_labels(const Device& device, int64_t input) {
  const bool is_beside = inputs_[input].gives == Gives::kBesideImage;
  for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) {
    const Job& own = job(recipe, input);
    std::vector<Tensor> arrays;
    for (const Output& output : own.outputs) arrays.push_back(output.tensor);
    write_label({device.threads, is_beside ? device.gpu : nullptr}, *own.moved, arrays);
  }
}

void SampleList::run_on_gpu(const Device& device) {
  std::map<std::tuple<size_t, Role, DType>, Group> groups;
  Plan rest;
  for (int64_t input = 0; input < std::ssize(inputs_); ++input) {
    if (!is_moved(input)) continue;
    for_sample(inputs_[input].sample, [&] {
      if (is_label(input)) return write_labels(device, input);
      const Clip& clip = clips_[input];
      for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) {
        if (recipes_[recipe]->stage == Stage::kMixing) {
          add_mixing(rest, device, recipe, input);
        } else {
          add_to(groups[{recipe, inputs_[input].role, clip.first.type}], recipe, input, clip);
        }
        add_padding(rest, recipe, input);
      }
    });
  }
  for (const auto& [key, group] : groups) {
    const auto [recipe, role, type] = key;
    run_passes(device, *recipes_[recipe], group.samples, role, group.inputs, group.targets,
               group.canvases);
  }
  execute(device, rest);
}

}  // namespace augfuse
