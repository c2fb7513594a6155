// The arguments of a call on a list of samples, which NumPy and torch share.
// `recipe/lists/sample_list.h` does the work.
#pragma once

#include <ranges>

#include "bindings/dense_recipes.h"
#include "cpu/output_memory.h"
#include "recipe/lists/sample_list.h"

namespace augfuse::dense {

// An output on the host. The allocators keep the memory of small ones by themselves.
template <class Front, class Array = typename Front::Array>
Array reusing(cpu::OutputMemory& memory, const Array& like, DType type, const Shape& shape) {
  constexpr size_t kWorthKeeping = 256 << 10;
  size_t bytes = info(type).size;
  for (int64_t extent : shape) bytes *= extent;
  return bytes < kWorthKeeping || type == DType::kBFloat16
             ? contiguous_like<Front>(like, type, shape)
             : Front::over(memory.lend(bytes), type, shape);
}

// The lists that describe each field, as for `RecipeCall::run`, and what each gives.
struct FieldLists {
  Shape roles, owners, channels_first, flips, gives;

  // `inputs` begin with the image of each sample, and end with the fields.
  void describe(std::vector<SampleList::Input>& inputs, size_t samples, bool moves_images) const {
    const size_t count = inputs.size() - samples;
    for (const Shape* list : {&roles, &owners, &channels_first, &flips, &gives}) {
      require(list->size() == count, "each field needs an entry in each list that describes them");
    }
    using Gives = SampleList::Gives;
    for (size_t i = 0; i < samples; ++i) {
      inputs[i].sample = i, inputs[i].gives = moves_images ? Gives::kOnItsDevice : Gives::kNothing;
    }
    for (size_t i = 0; i < count; ++i) {
      SampleList::Input& input = inputs[samples + i];
      require(gives[i] >= 0 && gives[i] <= int(Gives::kBesideImage), "a field cannot give ",
              gives[i]);
      input.role = role_at(roles[i]), input.sample = owners[i];
      input.channels_first = channels_first[i], input.flip = flips[i],
      input.gives = Gives(gives[i]);
    }
  }
};

// One program to a line.
inline SampleList::Recipes prepared_each(const std::string& programs) {
  SampleList::Recipes recipes;
  for (const auto line : std::views::split(programs, '\n')) {
    recipes.push_back(prepared(std::string(line.begin(), line.end())));
  }
  require(!recipes.empty(), "there is no program to run");
  return recipes;
}

// `sizes` is empty, or has a height and a width for each sample, end to end, and for a volume
// its depth before those.
inline SampleList::Options list_options(const std::string& layout, const Shape& sizes,
                                        bool stacks_images, int64_t pad_to, int64_t partners_only,
                                        const Shape& valid) {
  SampleList::Options options{Layout::parse(layout, int(layout.size()), "each image"),
                              {},
                              stacks_images,
                              int(std::min<int64_t>(pad_to, INT32_MAX)),
                              partners_only,
                              {valid.begin(), valid.end()}};
  require(!options.layout.batch, "layout \"", layout, "\" must describe one sample, without N");
  if (options.layout.has_depth()) {
    for (size_t i = 2; i < sizes.size(); i += 3) {
      options.extents.push_back(checked_extent({sizes[i - 2], sizes[i - 1], sizes[i]}, "a volume"));
    }
    return options;
  }
  for (size_t i = 1; i < sizes.size(); i += 2) {
    options.sizes.push_back(*parse_size(Shape{sizes[i - 1], sizes[i]}));
  }
  return options;
}

}  // namespace augfuse::dense
