// The first phase of a `SampleList`: it reads the inputs, draws, and moves the labels.
#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "cpu/parallel.h"
#include "recipe/apply.h"
#include "recipe/labels/arrays.h"
#include "recipe/labels/pasting.h"
#include "recipe/lists/sample_list.h"
#include "recipe/mixing.h"
#include "recipe/region.h"

namespace augfuse {

SampleList::SampleList(std::vector<Input> inputs, int64_t samples, Recipes recipes, Identities who,
                       Options options)
    : inputs_(std::move(inputs)),
      recipes_(std::move(recipes)),
      who_(std::move(who)),
      options_(std::move(options)),
      fields_of_sample_(samples),
      clips_(inputs_.size()),
      regions_(inputs_.size()),
      labels_(samples),
      jobs_(recipes_.size() * inputs_.size()),
      faults_(samples) {
  who_.require_samples(samples);
  require(options_.sizes.empty() || std::ssize(options_.sizes) == samples,
          "sizes must hold a height and a width for each sample");
  require(options_.valid.empty() || std::ssize(options_.valid) == samples, "valid has ",
          options_.valid.size(), " flags for a batch of ", samples);
  require(options_.partners_only >= 0 && options_.partners_only <= samples, "too many partners");
  require(options_.pad_to >= 0 && options_.pad_to <= kMaxSide, "pad_to must be at most ", kMaxSide);
  for (const auto& recipe : recipes_) {
    require(recipe->takes_volumes == recipes_[0]->takes_volumes, "all views must be for volumes");
    require(!recipe->scaling || recipes_.size() == 1, "Views cannot go with Mosaic");
    require(!recipe->output.grid || !options_.pad_to, "pad_to cannot go with GridSplit");
  }
  for (int64_t input = 0; input < std::ssize(inputs_); ++input) {
    const int64_t sample = inputs_[input].sample;
    require(sample >= 0 && sample < samples, "a field belongs to sample ", sample, " of ", samples);
    if (inputs_[input].role != Role::kVisible) fields_of_sample_[sample].push_back(input);
  }
}

void SampleList::for_sample(int64_t sample, const std::function<void()>& work) {
  if (!faults_[sample].empty()) return;
  try {
    work();
  } catch (const std::invalid_argument& error) {
    faults_[sample] = *error.what() ? error.what() : "it is not valid";
  }
}

void SampleList::for_samples(Threads& threads, int64_t count,
                             const std::function<void(int64_t)>& work) {
  cpu::parallel_if_slow(threads, count,
                        [&](int64_t sample) { for_sample(sample, [&] { work(sample); }); });
}

bool SampleList::is_read_on_host(const Input& input, const Recipes& recipes) {
  if (input.role == Role::kMask) return input.gives == Gives::kNothing;
  if (input.role != Role::kInstances) return !has_pixels(input.role);
  return std::ranges::any_of(recipes, &Recipe::works_by_object);
}

bool SampleList::is_label(int64_t input) const {
  return inputs_[input].role != Role::kMask && is_read_on_host(inputs_[input], recipes_);
}

bool SampleList::is_moved(int64_t input) const {
  const Input& given = inputs_[input];
  return given.role != Role::kVisible && given.role != Role::kForeground &&
         given.gives != Gives::kNothing && given.sample < wanted();
}

const DrawnSample& SampleList::draw_of(size_t recipe, int64_t input) const {
  const Job* const jobs = &jobs_[recipe * inputs_.size()];
  return jobs[input].own_draw ? *jobs[input].own_draw : *jobs[inputs_[input].sample].own_draw;
}

Layout SampleList::layout_of(int64_t input) const {
  const Input& given = inputs_[input];
  if (input == given.sample)
    return Layout::parse(options_.layout.name(), given.tensor.rank(), "image");
  return layout_beside(options_.layout, given.role, given.tensor.rank(), given.channels_first);
}

Clip SampleList::clip_of(const Tensor& tensor, Layout layout, std::string_view name,
                         bool has_tile_axis) {
  Batch one;
  one.append(tensor, layout, name, has_tile_axis);
  return one[0];
}

void SampleList::draw(const Device& device, const Decode& decode) {
  if (recipes_[0]->takes_volumes) return draw_volumes(device);
  Threads& threads = device.threads;
  for (int64_t sample = 0; sample < samples(); ++sample) {
    for_sample(sample, [&] { read_shapes(sample); });
  }
  for (int64_t sample = std::ssize(options_.sizes); sample < samples(); ++sample) {
    options_.sizes.push_back(clips_[sample].first.size);
  }
  if (recipes_[0]->scaling) {
    scale_for_mosaic(device, decode, /*on_host=*/false);
    scale_for_mosaic({threads}, decode, /*on_host=*/true);
  }
  for_samples(threads, samples(), [&](int64_t sample) { read_labels(sample); });

  company_.mask_fill = recipes_[0]->mask_fill;
  std::vector<double> valid;
  for (int64_t sample = 0; sample < samples(); ++sample) {
    company_.members.push_back(member_for(sample, device));
    valid.push_back(company_.members.back().may_be_partner);
  }
  if (recipes_[0]->stage == Stage::kMixing)
    mixing_partners_ = mixing_partners(samples(), who_, valid);
  for_samples(threads, wanted(), [&](int64_t sample) {
    for (size_t recipe = 0; recipe < recipes_.size(); ++recipe) draw_sample(recipe, sample);
    for (int64_t input : fields_of_sample_[sample]) {
      if (is_moved(input) && !inputs_[input].is_decoded) plan_region(input);
    }
  });
}

void SampleList::read_shapes(int64_t sample) {
  for (int64_t input : fields_of_sample_[sample]) {
    const Input& given = inputs_[input];
    if (!has_pixels(given.role)) continue;
    require(!is_label(input) || !options_.layout.frame_letter,
            "a recipe that joins or drops objects cannot take the instance masks of a clip");
    clips_[input] = clip_of(given.tensor, layout_of(input), name_of(given.role));
  }
}

// Each image is scaled once, however many mosaics show it, and by the same stage that fills the
// loader's pool. So both give the same pixels.
void SampleList::scale_for_mosaic(const Device& device, const Decode& decode, bool on_host) {
  std::vector<Input> inputs;
  std::vector<int64_t> origins;
  for (int64_t input = 0; input < std::ssize(inputs_); ++input) {
    const Input& given = inputs_[input];
    const bool is_unread = given.role == Role::kImage && given.gives == Gives::kNothing;
    const bool is_scaled =
        has_pixels(given.role) && !is_unread && faults_[given.sample].empty() &&
        is_read_on_host(given, recipes_) == on_host &&
        (!given.is_decoded || clips_[input].first.size != frame_of(given.sample));
    if (!is_scaled && input >= samples()) continue;
    inputs.push_back(given), origins.push_back(input);
    inputs.back().gives = is_scaled ? Gives::kOnItsDevice : Gives::kNothing;
  }
  if (std::ranges::count(inputs, Gives::kOnItsDevice, &Input::gives) == 0) return;

  SampleList list(inputs, samples(), {recipes_[0]->scaling}, who_,
                  {options_.layout, options_.sizes});
  list.faults_ = faults_;
  const Decode decode_origin = [&](int64_t input, const Window& region, const auto& use) {
    decode(origins[input], region, use);
  };
  list.draw(device, decode_origin);
  list.allocate([&](int64_t input, DType type, const Shape& shape) {
    const size_t bytes =
        std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies{}) * info(type).size;
    void* const data = device.gpu && bytes ? device.gpu->scratch(bytes)
                                           : scaled_.emplace_back(new char[bytes]).get();
    Input& origin = inputs_[origins[input]];
    origin.is_decoded = true;
    return origin.tensor = {data, type, shape, contiguous_strides(shape)};
  });
  list.run(device, decode_origin);
  faults_ = list.faults_;
  for (int64_t sample = 0; sample < samples(); ++sample) {
    for_sample(sample, [&] { read_shapes(sample); });
  }
}

// The size that its masks and maps have.
Size SampleList::frame_of(int64_t sample) const {
  const Size size = options_.sizes[sample];
  return recipes_[0]->scaling ? recipes_[0]->mosaic->scaled(size) : size;
}

void SampleList::read_labels(int64_t sample) {
  for (int64_t input : fields_of_sample_[sample]) {
    const Input& given = inputs_[input];
    if (has_pixels(given.role)) {
      Clip image = clips_[sample];
      if (given.role != Role::kImage) image.first.size = frame_of(sample);
      require_beside(sample, image, given.role, clips_[input]);
    }
    if (!is_label(input)) continue;
    require(given.role < Role::kSpacing, name_of(given.role), " needs a recipe for volumes");
    Rows rows{given.tensor, {}};
    if (input + 1 < std::ssize(inputs_) && inputs_[input + 1].role == Role::kVisible) {
      rows.visible = inputs_[input + 1].tensor;
    }
    labels_[sample].push_back(read_label(given.role, rows, options_.sizes[sample], given.flip,
                                         given.channels_first, sample));
  }
  for (const auto& recipe : recipes_) require_sound(*recipe, labels_[sample], sample);
}

// Draws read the first boxes and the first mask, but prefer those that are there only to be read.
Company::Member SampleList::member_for(int64_t sample, const Device& device) const {
  const bool is_good = faults_[sample].empty();
  Company::Member member{who_.id_of(sample), options_.sizes[sample],
                         is_good && (options_.valid.empty() || options_.valid[sample])};
  if (!is_good) return member;
  for (const bool only_unmoved : {true, false}) {
    const Label* label = labels_[sample].data();
    for (int64_t input : fields_of_sample_[sample]) {
      const Input& given = inputs_[input];
      const bool suits = !only_unmoved || given.gives == Gives::kNothing;
      if (suits && is_boxes(given.role) && !member.boxes) member.boxes = label;
      const bool is_on_host = !device.gpu || given.gives == Gives::kNothing;
      if (suits && given.role == Role::kMask && is_on_host && !member.mask) {
        member.mask = clips_[input].first;
      }
      label += is_label(input);
    }
  }
  return member;
}

void SampleList::draw_sample(size_t index, int64_t sample) {
  const Recipe& recipe = *recipes_[index];
  for (int64_t input : fields_of_sample_[sample]) {
    if (inputs_[input].role != Role::kImage) continue;
    job(index, input).own_draw =
        Drawer(recipe, who_, inputs_[input].tensor.type, {.company = &company_})
            .draw(sample, options_.sizes[sample]);
  }
  if (recipe.output.grid) recipe.output.grid->require_fits(draw_of(index, sample).size, sample);

  const auto gives_label = [&](int64_t input) { return is_label(input) && is_moved(input); };
  const bool needs_labels = std::ranges::any_of(fields_of_sample_[sample], gives_label);
  Labels moved;
  if (recipe.stage == Stage::kMixing) {
    moved = mixed_labels(index, sample);
  } else if (needs_labels) {
    moved = move_labels(recipe, draw_of(index, sample), labels_);
  }
  for (auto label = moved.begin(); int64_t input : fields_of_sample_[sample]) {
    if (needs_labels && is_label(input)) job(index, input).moved = std::move(*label++);
    if (is_moved(input)) plan_outputs(index, input);
  }
}

Labels SampleList::mixed_labels(size_t recipe, int64_t sample) {
  const int64_t partner = mixing_partners_[sample];
  const Mix& mix = draw_of(recipe, sample).mix;
  const Size size = options_.sizes[sample];
  require(size == options_.sizes[partner], "mixing needs images of one shape, but sample ", sample,
          " is ", size, " and sample ", partner, " is ", options_.sizes[partner],
          "; add a size step");
  Labels labels = labels_[sample];
  if (partner == sample || !mix.is_drawn) return labels;
  if (mix.paste_key) {
    job(recipe, sample).stencil =
        paste_objects(*recipes_[recipe], *mix.paste_key, size, labels_[partner], labels);
  } else {
    join(labels, labels_[partner]);
  }
  return labels;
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

}  // namespace augfuse
