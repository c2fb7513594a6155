// What Python asks of a recipe without running it.
#pragma once

#include "bindings/numpy/front.h"
#include "recipe/fusion.h"

namespace augfuse::numpy {

inline py::object to_python(std::optional<Size> size) {
  return size ? py::object(py::make_tuple(size->height, size->width)) : py::none();
}

// The fields of `augfuse.transforms.program.Program`.
inline py::dict facts_of(const std::string& program) {
  using namespace py::literals;
  const auto recipe = prepared(program);
  const auto& [normalize, channels_first, grid] = recipe->output;
  std::optional<std::string_view> type;
  if (normalize || recipe->makes_floats)
    type = info(normalize ? normalize->type : DType::kFloat32).name;
  py::object tiles = py::none();
  if (grid)
    tiles = py::make_tuple(grid->rows, grid->cols, to_python(grid->size), grid->include_whole,
                           grid->stack);
  return py::dict("moves_pixels"_a = recipe->moves_pixels, "clamps"_a = recipe->clamps,
                  "is_fixed"_a = recipe->is_fixed, "keeps_size"_a = !recipe->has_size_step,
                  "fixed_size"_a = to_python(recipe->fixed_output_size()),
                  "reads_channels"_a = recipe->has_channel_rule, "mixes"_a = recipe->mixes,
                  "classes"_a = recipe->classes, "dtype"_a = type,
                  "channels_first"_a = channels_first, "grid"_a = tiles,
                  "outputs"_a = grid ? grid->outputs() : 1);
}

inline py::object to_python(const Note::Parameter& parameter) {
  if (!parameter.columns) return py::float_(parameter.values[0]);
  const Shape shape{std::ssize(parameter.values) / parameter.columns, parameter.columns};
  return py::array_t<double>(shape, parameter.values.data());
}

// For each sample: (position, pass, parameters) of each step drawn, and the pass of the outputs.
inline py::list draws_of(const std::string& program, const Shape& size, py::array ids,
                         py::array epoch, py::array view, bool every_step) {
  const auto recipe = prepared(program);
  const Identities who = dense::identities<Front>(ids, epoch, view);
  const Batch images{DType::kFloat32,
                     std::vector(who.ids->size(), Clip{{.size = *parse_size(size)}})};
  Threads threads;
  py::list samples;
  for (const DrawnSample& sample :
       draw_batch(*recipe, who, images, threads, {true, every_step, /*knows_type=*/false})) {
    std::vector<int> pass_of_action;
    Fusion fusion(sample, Role::kImage, images.type, 3, &pass_of_action);
    if (recipe->output.grid && recipe->output.grid->size) fusion.cut();
    py::list steps;
    for (const Note& note : sample.notes) {
      py::dict parameters;
      for (const auto& [name, parameter] : note.parameters)
        parameters[name.c_str()] = to_python(parameter);
      const int pass = note.actions_so_far ? pass_of_action[note.actions_so_far - 1] : 0;
      steps.append(py::make_tuple(note.position, pass, parameters));
    }
    samples.append(py::make_tuple(steps, fusion.kept.size()));
  }
  return samples;
}

// For each sample, the seed that the Lambda at `position` drew, if it was drawn.
inline std::vector<std::optional<int64_t>> lambda_seeds(const std::string& program, int position,
                                                        py::array ids, py::array epoch,
                                                        py::array view) {
  const Identities who = dense::identities<Front>(ids, epoch, view);
  const Batch images{DType::kFloat32, std::vector<Clip>(who.ids->size())};
  Threads threads;
  std::vector<std::optional<int64_t>> seeds(images.size());
  for (const DrawnSample& sample : draw_batch(*prepared(program), who, images, threads,
                                              {.takes_notes = true, .only = Does::kCallPython})) {
    const auto note = std::ranges::find(sample.notes, position, &Note::position);
    if (note != sample.notes.end())
      seeds[sample.index] = int64_t(note->parameters.at("seed").values[0]);
  }
  return seeds;
}

inline void define_inspection(py::module_& module) {
  module.attr("ROLES") = py::tuple(py::cast(kRoleNames));
  module.def("recipe_facts", facts_of);
  module.def("recipe_draws", draws_of);
  module.def("recipe_size", [](const std::string& program, const Shape& input) {
    return to_python(prepared(program)->output_size(*parse_size(input)));
  });
  module.def("recipe_channels", [](const std::string& program, int input) {
    return prepared(program)->output_channels(input);
  });
  module.def("lambda_seeds", lambda_seeds);
}

}  // namespace augfuse::numpy
