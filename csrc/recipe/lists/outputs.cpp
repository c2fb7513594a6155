// The second phase of a `SampleList`: it finds the shapes of its outputs, and has them allocated.
#include <algorithm>

#include "core/error.h"
#include "recipe/apply.h"
#include "recipe/labels/arrays.h"
#include "recipe/lists/sample_list.h"

namespace augfuse {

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
    return {tensor.type, {clip_of(tensor, *layout, "the output", has_tile_axis)}};
  }

 private:
  std::vector<Output>::const_iterator next_;
};

Size SampleList::output_size(size_t recipe, int64_t sample) const {
  return padded_sizes_.empty() ? draw_of(recipe, sample).size : padded_sizes_[recipe];
}

void SampleList::plan_outputs(size_t recipe, int64_t input) {
  const Input& given = inputs_[input];
  const Size size = output_size(recipe, given.sample);
  Job& own = job(recipe, input);
  own.outputs.clear();
  if (own.moved) {
    for (const Tensor& form : forms_of(*own.moved, size)) own.outputs.push_back({form});
    if (own.moved->holds<Patch>()) {
      own.outputs[0].layout = Layout{.channels = true, .channels_first = own.moved->channels_first};
    }
    return;
  }
  Recorder recorder(given.tensor.shape, layout_of(input), own.outputs);
  allocate_outputs(recorder, *recipes_[recipe], given.role, given.tensor.type, size);
}

void SampleList::allocate(const Allocate& allocate) {
  for (size_t recipe = padded_sizes_.size(); options_.pad_to && recipe < recipes_.size();
       ++recipe) {
    Size& padded = padded_sizes_.emplace_back(1, 1);
    for (int64_t sample = 0; sample < wanted(); ++sample) {
      const Size size = faults_[sample].empty() ? draw_of(recipe, sample).size : Size{};
      padded = {std::max(padded.height, size.height), std::max(padded.width, size.width)};
    }
    for (int* side : {&padded.height, &padded.width}) {
      *side = divide_up(*side, options_.pad_to) * options_.pad_to;
    }
    require(padded.can_be_stored(), "pad_to makes it ", padded, ", past the limit of ", kMaxSide);
  }
  for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) {
    const std::optional<Grid>& grid = recipes_[recipe]->output.grid;
    for (int64_t input = 0; input < std::ssize(inputs_); ++input) {
      if (!is_moved(input)) continue;
      // A bad sample has as many outputs as any other, but they are empty.
      if (const Role role = inputs_[input].role; !faults_[inputs_[input].sample].empty()) {
        const int count = has_flags(role) ? 2 : grid && has_pixels(role) ? grid->outputs() : 1;
        job(recipe, input).outputs.assign(count, {{nullptr, DType::kUInt8, {0}, {}}});
      } else if (options_.pad_to) {
        plan_outputs(recipe, input);
      }
    }
    const bool stacks = options_.stacks_images && wanted() > 0 && is_moved(0);
    if (stacks) allocate_stacked(recipe, allocate);
    for (int64_t input = stacks ? samples() : 0; input < std::ssize(inputs_); ++input) {
      const bool is_beside = inputs_[input].gives == Gives::kBesideImage;
      for (Output& output : job(recipe, input).outputs) {
        output.tensor = allocate(is_beside ? inputs_[input].sample : input, output.tensor.type,
                                 output.tensor.shape);
      }
    }
    if (options_.pad_to) allocate_sizes(recipe, allocate);
  }
}

void SampleList::allocate_stacked(size_t recipe, const Allocate& allocate) {
  const int64_t first =
      (std::find(&faults_[0], &faults_[0] + wanted(), "") - &faults_[0]) % wanted();
  for (size_t tile = 0; tile < job(recipe, first).outputs.size(); ++tile) {
    const Tensor like = job(recipe, first).outputs[tile].tensor;
    Shape shape = like.shape;
    shape.insert(shape.begin(), wanted());
    const Tensor stack = allocate(first, like.type, shape);
    for (int64_t sample = 0; sample < wanted(); ++sample) {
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

void SampleList::allocate_sizes(size_t recipe, const Allocate& allocate) {
  auto* sides = static_cast<int64_t*>(allocate(kOnHost, DType::kInt64, {wanted(), 2}).data);
  for (int64_t sample = 0; sample < wanted(); ++sample) {
    const Size size = faults_[sample].empty() ? draw_of(recipe, sample).size : Size{};
    *sides++ = size.height, *sides++ = size.width;
  }
}

// With any padding.
std::vector<Batch> SampleList::targets_of(size_t recipe, int64_t input) {
  Replayer replayer(job(recipe, input).outputs);
  return allocate_outputs(replayer, *recipes_[recipe], inputs_[input].role,
                          inputs_[input].tensor.type, draw_of(recipe, input).size);
}

}  // namespace augfuse
