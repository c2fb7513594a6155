// What Python asks of a recipe without running it.
#pragma once

#include "bindings/numpy/front.h"
#include "ops/recipe/fusion.h"

namespace augfuse::numpy {

inline void define_inspection(py::module_& module) {
  module.def("recipe_size", [](std::string_view program, const Shape& input) {
    const Size size = Recipe(program).output_size(*parse_size(input));
    return std::pair(size.height, size.width);
  });

  // For each sample: (line, pass, parameters) of each step drawn, and the pass of the outputs.
  module.def("recipe_draws", [](std::string_view program, const Shape& size, py::array ids,
                                py::array epoch, py::array view, bool every_step) {
    const Recipe recipe(program);
    const Identities who = dense::Recipes<Front>::identities(ids, epoch, view);
    who.require_samples(std::ssize(*who.ids));
    py::list samples;
    for (int64_t sample = 0; sample < std::ssize(*who.ids); ++sample) {
      const Chain chain =
          recipe.draw(who, sample, *parse_size(size), {DType::kFloat32, true, every_step});
      Fusion fusion(chain.input, DType::kFloat32);
      const std::vector<int> takers = fusion.add(chain);
      if (recipe.grid && recipe.grid->size) fusion.cut();
      py::list steps;
      for (const Record& record : chain.records) {
        const int pass = record.links_so_far ? takers[record.links_so_far - 1] : 0;
        steps.append(py::make_tuple(record.step, pass, record.values));
      }
      samples.append(py::make_tuple(steps, fusion.legs().size() - 1));
    }
    return samples;
  });
}

}  // namespace augfuse::numpy
