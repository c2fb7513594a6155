#include "recipe/sample_list.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "cpu/parallel.h"
#include "recipe/apply.h"
#include "recipe/region.h"

namespace augfuse {
namespace {

Clip clip_of(const Tensor& tensor, Layout layout, std::string_view name, bool has_tile_axis) {
  Batch one;
  one.append(tensor, layout, name, has_tile_axis);
  return one[0];
}

// A rough guess. A file is parsed down to the last row of the region that is read.
double nanoseconds_for(const Clip& clip, const std::optional<Window>& region) {
  const auto [height, width] = clip.first.size;
  if (!region) return 2000 + 0.5 * height * width * clip.frames;
  const double parsed = double(region->y.first + region->size.height) * width;
  return 2000 + (4 * parsed + 2.0 * region->size.height * region->size.width) * clip.frames;
}

}  // namespace

// `allocate_outputs` runs twice for each input: first to learn the shapes, and then, once all
// samples' outputs have been allocated together, to lay clips over them.
class SampleList::Recorder final : public Outputs {
 public:
  Recorder(const Shape& input, Layout layout, std::vector<Output>& outputs)
      : input_(input), layout_(layout), outputs_(outputs) {}

  Batch allocate(const OutputSpec& spec) override {
    outputs_.push_back({{nullptr, spec.type, spec.shape(input_, layout_), {}},
                        spec.layout(layout_),
                        bool(spec.tiles)});
    return {};
  }

 private:
  const Shape& input_;
  const Layout layout_;
  std::vector<Output>& outputs_;
};

class SampleList::Replayer final : public Outputs {
 public:
  explicit Replayer(const std::vector<Output>& outputs) : next_(outputs.begin()) {}

  Batch allocate(const OutputSpec&) override {
    const auto& [tensor, layout, has_tile_axis] = *next_++;
    return {tensor.type, {clip_of(tensor, layout, "the output", has_tile_axis)}};
  }

 private:
  std::vector<Output>::const_iterator next_;
};

SampleList::SampleList(std::vector<Input> inputs, int64_t samples,
                       std::vector<std::shared_ptr<const Recipe>> recipes, Identities who,
                       Options options)
    : inputs_(std::move(inputs)),
      recipes_(std::move(recipes)),
      who_(std::move(who)),
      options_(std::move(options)),
      inputs_of_sample_(samples),
      clips_(inputs_.size()),
      regions_(inputs_.size()),
      jobs_(recipes_.size() * inputs_.size()),
      faults_(samples) {
  who_.require_samples(samples);
  require(options_.sizes.empty() || std::ssize(options_.sizes) == samples,
          "sizes must hold a height and a width for each sample");
  for (int64_t input = 0; input < std::ssize(inputs_); ++input) {
    const int64_t sample = inputs_[input].sample;
    require(sample >= 0 && sample < samples, "a field belongs to sample ", sample, " of ", samples);
    inputs_of_sample_[sample].push_back(input);
  }
}

template <class Work>
void SampleList::for_sample(int64_t sample, Work work) {
  if (!faults_[sample].empty()) return;
  try {
    work();
  } catch (const std::invalid_argument& error) {
    faults_[sample] = *error.what() ? error.what() : "it is not valid";
  }
}

bool SampleList::is_moved(int64_t input) const {
  return input < std::ssize(faults_) ? options_.moves_images
                                     : inputs_[input].role != Role::kVisible;
}

const DrawnSample& SampleList::draw_of(size_t recipe, int64_t input) {
  const std::optional<DrawnSample>& own = job(recipe, input).own_draw;
  return own ? *own : *job(recipe, inputs_[input].sample).own_draw;
}

void SampleList::draw(Threads& threads) {
  cpu::parallel_if_slow(threads, std::ssize(faults_),
                        [&](int64_t sample) { for_sample(sample, [&] { draw_sample(sample); }); });
}

void SampleList::draw_sample(int64_t sample) {
  for (int64_t input : inputs_of_sample_[sample]) {
    for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) {
      if (has_pixels(inputs_[input].role)) {
        plan_pixels(recipe, input);
      } else if (is_moved(input)) {
        plan_rows(recipe, input);
      }
    }
    if (is_moved(input) && !inputs_[input].is_decoded) plan_region(input);
  }
}

void SampleList::plan_pixels(size_t index, int64_t input) {
  const auto& [tensor, is_decoded, role, sample, channels_first, flip] = inputs_[input];
  const Recipe& recipe = *recipes_[index];
  const Layout layout = input == sample
                            ? Layout::parse(options_.layout.name(), tensor.rank(), "image")
                            : layout_beside(options_.layout, role, tensor.rank(), channels_first);
  const Clip& clip = clips_[input] = clip_of(tensor, layout, name_of(role), false);

  // The image as its labels know it.
  Clip labelled = clips_[sample];
  if (!options_.sizes.empty()) labelled.first.size = options_.sizes[sample];
  Job& own = job(index, input);
  if (role == Role::kImage) {
    own.own_draw = Drawer(recipe, who_, tensor.type).draw(sample, labelled.first.size);
  }
  require_beside(recipe, draw_of(index, input), role == Role::kImage ? clips_[sample] : labelled,
                 role, clip);
  if (!is_moved(input)) return;
  Shape shape = tensor.shape;
  shape[layout.height_axis()] = labelled.first.size.height;
  shape[layout.height_axis() + 1] = labelled.first.size.width;
  Recorder recorder(shape, layout, own.outputs);
  allocate_outputs(recorder, recipe, role, tensor.type);
}

void SampleList::plan_region(int64_t input) {
  require(
      inputs_[input].role == Role::kImage && clips_[input].first.size == draw_of(0, input).input,
      "only a whole image can be given as a file");
  Window region = region_read_by(draw_of(0, input));
  for (size_t recipe = 1; recipe < recipes_.size(); ++recipe) {
    region = around(region, region_read_by(draw_of(recipe, input)));
  }
  regions_[input] = region;
}

void SampleList::plan_rows(size_t recipe, int64_t input) {
  const Tensor& given = inputs_[input].tensor;
  const Shape rows = shape_of_rows(inputs_[input].role, given.shape);
  job(recipe, input).outputs = {{{nullptr, coordinate_type(given.type), rows, {}}},
                                {{nullptr, DType::kBool, {rows.begin(), rows.end() - 1}, {}}}};
}

void SampleList::allocate(const Allocate& allocate) {
  for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) {
    const std::optional<Grid>& grid = recipes_[recipe]->output.grid;
    for (int64_t input = 0; input < std::ssize(inputs_); ++input) {
      // A bad sample has as many outputs as any other, but they are empty.
      if (is_moved(input) && !faults_[inputs_[input].sample].empty()) {
        const int count = !has_pixels(inputs_[input].role) ? 2 : grid ? grid->outputs() : 1;
        job(recipe, input).outputs.assign(count, {{nullptr, DType::kUInt8, {0}, {}}});
      }
    }
    const bool stacks = options_.moves_images && options_.stacks_images && !faults_.empty();
    if (stacks) allocate_stacked(recipe, allocate);
    for (int64_t input = stacks ? std::ssize(faults_) : 0; input < std::ssize(inputs_); ++input) {
      for (Output& output : job(recipe, input).outputs) {
        output.tensor = allocate(input, output.tensor.type, output.tensor.shape);
      }
    }
  }
}

void SampleList::allocate_stacked(size_t recipe, const Allocate& allocate) {
  const int64_t samples = std::ssize(faults_);
  const int64_t first = (std::ranges::find(faults_, "") - faults_.begin()) % samples;
  for (size_t tile = 0; tile < job(recipe, first).outputs.size(); ++tile) {
    const Tensor like = job(recipe, first).outputs[tile].tensor;
    Shape shape = like.shape;
    shape.insert(shape.begin(), samples);
    const Tensor stack = allocate(first, like.type, shape);
    for (int64_t sample = 0; sample < samples; ++sample) {
      if (!faults_[sample].empty()) continue;
      Tensor& own = job(recipe, sample).outputs[tile].tensor;
      if (own.shape != like.shape || own.type != like.type) {
        fail("a batch needs images of one shape and type, but sample ", first, " gives ", like.type,
             " of ", to_string(like.shape), " and sample ", sample, " gives ", own.type, " of ",
             to_string(own.shape));
      }
      own = stack[sample];
    }
  }
}

std::vector<Batch> SampleList::targets_of(size_t recipe, int64_t input) {
  Replayer replayer(job(recipe, input).outputs);
  return allocate_outputs(replayer, *recipes_[recipe], inputs_[input].role,
                          inputs_[input].tensor.type);
}

void SampleList::run(const Device& device, const Decode& decode) {
  if (device.gpu) return run_on_gpu(device);
  const int64_t samples = std::ssize(faults_);
  std::vector<double> costs(samples);
  for (size_t input = 0; input < inputs_.size(); ++input) {
    costs[inputs_[input].sample] += nanoseconds_for(clips_[input], regions_[input]);
  }
  // The slowest go first, so that the threads end together.
  std::vector<int64_t> order(samples);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int64_t sample) { return costs[sample]; });
  const double nanoseconds = std::reduce(costs.begin(), costs.end());
  Threads own_thread;
  const Device each{samples == 1 ? device.threads : own_thread};
  const auto run_sample = [&](int64_t turn) {
    const int64_t sample = order[turn];
    for_sample(sample, [&] {
      for (int64_t input : inputs_of_sample_[sample]) {
        if (!is_moved(input)) continue;
        has_pixels(inputs_[input].role) ? move_pixels(each, input, decode) : move_table(input);
      }
    });
  };
  cpu::parallel_for(device.threads, cpu::useful_workers(device.threads, nanoseconds), samples,
                    run_sample);
}

void SampleList::move_pixels(const Device& device, int64_t input, const Decode& decode) {
  const Role role = inputs_[input].role;
  const std::optional<Window>& region = regions_[input];
  const auto run_recipes = [&](const Clip& clip) {
    for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) {
      DrawnSample sample = draw_of(recipe, input);
      region ? start_within(*region, sample) : start_from(clip.first.size, sample);
      run_passes(device, *recipes_[recipe], {&sample, 1}, role, {clip.first.type, {clip}},
                 targets_of(recipe, input));
    }
  };
  region ? decode(input, *region, run_recipes) : run_recipes(clips_[input]);
}

void SampleList::move_table(int64_t input) {
  const Input& table = inputs_[input];
  Rows given{table.tensor, {}};
  if (input + 1 < std::ssize(inputs_) && inputs_[input + 1].role == Role::kVisible) {
    given.visible = inputs_[input + 1].tensor;
  }
  for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) {
    const std::vector<Output>& outputs = job(recipe, input).outputs;
    move_rows(*recipes_[recipe], draw_of(recipe, input), table.role, table.flip, given,
              {outputs[0].tensor, outputs[1].tensor});
  }
}

void SampleList::run_on_gpu(const Device& device) {
  // All the inputs of one role and type go through their passes together.
  struct Group {
    std::vector<DrawnSample> samples;
    Batch inputs;
    std::vector<Batch> targets;
  };
  std::map<std::tuple<size_t, Role, DType>, Group> groups;
  const auto add = [&](size_t recipe, int64_t input) {
    const Clip& clip = clips_[input];
    DrawnSample sample = draw_of(recipe, input);
    start_from(clip.first.size, sample);
    const std::vector<Batch> targets = targets_of(recipe, input);
    Group& group = groups[{recipe, inputs_[input].role, clip.first.type}];
    group.samples.push_back(std::move(sample));
    group.inputs.type = clip.first.type;
    group.inputs.samples.push_back(clip);
    group.targets.resize(targets.size(), {targets[0].type, {}});
    for (size_t tile = 0; tile < targets.size(); ++tile) {
      group.targets[tile].samples.push_back(targets[tile][0]);
    }
  };
  for (int64_t input = 0; input < std::ssize(inputs_); ++input) {
    if (!is_moved(input)) continue;
    for_sample(inputs_[input].sample, [&] {
      if (!has_pixels(inputs_[input].role)) return move_table(input);
      for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) add(recipe, input);
    });
  }
  for (const auto& [key, group] : groups) {
    const auto [recipe, role, type] = key;
    run_passes(device, *recipes_[recipe], group.samples, role, group.inputs, group.targets);
  }
}

}  // namespace augfuse
