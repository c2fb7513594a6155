// The arguments of a call on a list of samples, which NumPy and torch share.
// `recipe/sample_list.h` does the work.
#pragma once

#include <ranges>

#include "bindings/dense_recipes.h"
#include "recipe/sample_list.h"

namespace augfuse::dense {

// The lists that describe each field, as for `RecipeCall::run`.
struct FieldLists {
  Shape roles, owners, channels_first, flips;

  // `inputs` begin with the image of each sample, and end with the fields.
  void describe(std::vector<SampleList::Input>& inputs, size_t samples) const {
    const size_t count = inputs.size() - samples;
    require(roles.size() == count && owners.size() == count && channels_first.size() == count &&
                flips.size() == count,
            "each field needs a role, an owner, an order of axes and a flip");
    for (size_t i = 0; i < samples; ++i) inputs[i].sample = i;
    for (size_t i = 0; i < count; ++i) {
      SampleList::Input& input = inputs[samples + i];
      input.role = role_at(roles[i]), input.sample = owners[i];
      input.channels_first = channels_first[i], input.flip = flips[i];
    }
  }
};

// One program to a line.
inline std::vector<std::shared_ptr<const Recipe>> prepared_each(const std::string& programs) {
  std::vector<std::shared_ptr<const Recipe>> recipes;
  for (const auto line : std::views::split(programs, '\n')) {
    recipes.push_back(prepared(std::string(line.begin(), line.end())));
  }
  require(!recipes.empty(), "there is no program to run");
  return recipes;
}

// `sizes` is empty, or has a height and a width for each sample, end to end.
inline SampleList::Options list_options(const std::string& layout, const Shape& sizes,
                                        bool moves_images, bool stacks_images) {
  SampleList::Options options{
      Layout::parse(layout, int(layout.size()), "each image"), {}, moves_images, stacks_images};
  require(!options.layout.batch, "layout \"", layout, "\" must describe one sample, without N");
  for (size_t i = 1; i < sizes.size(); i += 2) {
    options.sizes.push_back(*parse_size(Shape{sizes[i - 1], sizes[i]}));
  }
  return options;
}

}  // namespace augfuse::dense
