// What Python asks of a recipe without running it.
#pragma once

#include "bindings/numpy/front.h"
#include "recipe/company.h"
#include "recipe/fusion.h"
#include "recipe/labels/arrays.h"
#include "recipe/labels/objects.h"

namespace augfuse::numpy {

inline py::object to_python(std::optional<Size> size) {
  return size ? py::object(py::make_tuple(size->height, size->width)) : py::none();
}

inline py::object to_python(std::optional<Extent> extent) {
  return extent ? py::object(py::tuple(py::cast(*extent))) : py::none();
}

// Of the output, or None if it varies. Without an input, the one that every input gives.
inline py::object size_after(const Recipe& recipe, const std::optional<Shape>& input) {
  if (!recipe.takes_volumes) {
    return to_python(input ? recipe.output_size(*parse_size(input)) : recipe.fixed_output_size());
  }
  if (!input) return to_python(extent_after(recipe.root, {}));
  return to_python(extent_after(recipe.root, checked_extent(*input, "the volume")));
}

// The fields of `augfuse.transforms.program.Program`.
inline py::dict facts_of(const std::string& program) {
  using namespace py::literals;
  const auto recipe = prepared(program);
  const auto& [normalize, channels_first, grid, gives_tensors] = recipe->output;
  std::optional<std::string_view> type;
  if (normalize || recipe->makes_floats)
    type = info(normalize ? normalize->type : DType::kFloat32).name;
  py::object tiles = py::none();
  if (grid)
    tiles = py::make_tuple(grid->rows, grid->cols, to_python(grid->size), grid->include_whole,
                           grid->stack);
  std::optional<std::pair<int, int>> mosaic;
  if (recipe->mosaic) mosaic = {recipe->mosaic->size, recipe->mosaic->pool};
  // No step is likely to name these sides.
  const bool varies =
      size_after(*recipe, recipe->takes_volumes ? Shape{101, 103, 107} : Shape{1009, 1013})
          .is_none();
  return py::dict(
      "varies"_a = varies, "mosaic"_a = mosaic, "draws_mosaic"_a = bool(recipe->scaling),
      "works_by_object"_a = recipe->works_by_object, "removes_objects"_a = recipe->removes_objects,
      "tightens_boxes"_a = recipe->tightens_boxes, "blends"_a = recipe->blends,
      "cuts"_a = recipe->cuts, "pastes"_a = recipe->pastes, "reads_boxes"_a = recipe->reads_boxes,
      "reads_mask"_a = recipe->reads_mask, "has_epochs"_a = recipe->has_epochs,
      "moves_pixels"_a = recipe->moves_pixels, "clamps"_a = recipe->clamps,
      "is_fixed"_a = recipe->is_fixed, "keeps_size"_a = !recipe->has_size_step,
      "fixed_size"_a = size_after(*recipe, {}), "takes_volumes"_a = recipe->takes_volumes,
      "reads_channels"_a = recipe->has_channel_rule, "mixes"_a = recipe->mixes,
      "classes"_a = recipe->classes, "dtype"_a = type, "channels_first"_a = channels_first,
      "calls_on_fields"_a = recipe->calls_on_fields, "gives_tensors"_a = gives_tensors,
      "grid"_a = tiles, "outputs"_a = grid ? grid->outputs() : 1);
}

inline py::object to_python(const Note::Parameter& parameter) {
  if (!parameter.columns) return py::float_(parameter.values[0]);
  const Shape shape{std::ssize(parameter.values) / parameter.columns, parameter.columns};
  return py::array_t<double>(shape, parameter.values.data());
}

// The position, pass and parameters of each step drawn.
inline py::list steps_of(const DrawnSample& sample, const std::vector<int>& pass_of_action) {
  py::list steps;
  for (const Note& note : sample.notes) {
    py::dict parameters;
    for (const auto& [name, parameter] : note.parameters)
      parameters[name.c_str()] = to_python(parameter);
    const int pass = note.actions_so_far ? pass_of_action[note.actions_so_far - 1] : 0;
    steps.append(py::make_tuple(note.position, pass, parameters));
  }
  return steps;
}

// For each sample: (position, pass, parameters) of each step drawn, the pass of the outputs, and
// its size. The draws may read `boxes`, in the format that `role` names, and `mask`.
inline py::list draws_of(const std::string& program, const Shape& size, py::array ids,
                         py::array epoch, py::array view, bool every_step,
                         std::optional<py::array> boxes, int64_t role,
                         std::optional<py::array> mask) {
  const auto recipe = prepared(program);
  const Identities who = dense::identities<Front>(ids, epoch, view);
  const Batch images{DType::kFloat32,
                     std::vector(who.ids->size(), Clip{{.size = *parse_size(size)}})};
  Company::Member member{0, *parse_size(size)};
  Labels labels;
  if (boxes) {
    require(is_boxes(role_at(role)), "boxes need a format");
    labels = {read_label(role_at(role), {Front::view(*boxes), {}}, member.size, 0, false, 0)};
    require_sound(*recipe, labels, 0);
    member.boxes = &labels[0];
  }
  if (mask) {
    Batch one;
    one.append(Front::view(*mask), Layout::parse("HW", int(mask->ndim()), "mask"), "mask");
    require(one.type != DType::kUnsupported, "mask must hold real numbers");
    require_beside(0, {{.size = member.size}}, Role::kMask, one[0]);
    member.mask = one[0].first;
  }
  const Company company{std::vector(who.ids->size(), member), recipe->mask_fill};
  Threads threads;
  py::list samples;
  for (const DrawnSample& sample : draw_batch(
           *recipe, who, images, threads, {true, every_step, /*knows_type=*/false, {}, &company})) {
    std::vector<int> pass_of_action;
    Fusion fusion(sample, Role::kImage, images.type, 3, &pass_of_action);
    if (recipe->output.grid && recipe->output.grid->size) fusion.cut();
    const size_t passes = fusion.kept.size();
    if (!sample.mosaic.empty()) fusion.read_canvas(sample.input, images.type, 3, 0);
    const int for_canvas = int(fusion.kept.size() - passes);
    for (int& pass : pass_of_action) pass += for_canvas;
    const py::list steps = steps_of(sample, pass_of_action);
    samples.append(py::make_tuple(steps, fusion.kept.size(), to_python(sample.size)));
  }
  return samples;
}

// Where a recipe that draws nothing takes one image's boxes, and which stay visible.
inline py::tuple boxes_after(const std::string& program, std::pair<int, int> size, py::array boxes,
                             int64_t role) {
  const auto recipe = prepared(program);
  require(is_boxes(role_at(role)), "boxes need a format");
  const Identities who{std::nullopt, {0}, {0}};
  const Batch image{DType::kUInt8, {Clip{{.size = {size.first, size.second}}}}};
  const Tensor given = Front::view(boxes);
  const Shape shape = shape_of_rows(role_at(role), given.shape);
  const py::array moved = Front::empty(boxes, {nullptr, coordinate_type(given.type), shape, {}});
  const py::array flags =
      Front::empty(boxes, {nullptr, DType::kBool, shape_of_flags(role_at(role), shape), {}});
  Threads threads;
  move_rows(*recipe, draw_batch(*recipe, who, image, threads)[0], role_at(role), 0, {given, {}},
            {Front::view(moved), Front::view(flags)});
  return py::make_tuple(moved, flags);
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

// For each sample, the places among `candidates` of its three partners. Those of a sample that
// draws no mosaic, or that has no other to show, are -1.
inline py::array_t<int64_t> partners_of(const std::string& program, py::array ids, py::array epoch,
                                        py::array view, const Shape& candidates) {
  const auto recipe = prepared(program);
  const Identities who = dense::identities<Front>(ids, epoch, view);
  const int64_t samples = std::ssize(*who.ids);
  who.require_samples(samples);
  Company company;
  for (int64_t id : *who.ids) company.members.push_back({id, {1, 1}, false});
  for (int64_t id : candidates) company.members.push_back({id, {1, 1}});
  const Drawer drawer(*recipe, who, DType::kFloat32,
                      {.knows_type = false, .only = Does::kJoinSamples, .company = &company});
  py::array_t<int64_t> places(Shape{samples, kCanvasParts - 1});
  for (int64_t row = 0, *place = places.mutable_data(); row < samples; ++row) {
    const std::vector<Placement> images = drawer.draw(row, {1, 1}).mosaic;
    for (int i = 1; i < kCanvasParts; ++i) {
      *place++ = images.empty() ? -1 : std::max<int64_t>(images[i].sample - samples, -1);
    }
  }
  return places;
}

inline void define_inspection(py::module_& module) {
  module.attr("ROLES") = py::tuple(py::cast(kRoleNames));
  module.def("recipe_facts", facts_of);
  module.def("recipe_draws", draws_of);
  module.def("recipe_size", [](const std::string& program, const Shape& input) {
    return size_after(*prepared(program), input);
  });
  module.def("recipe_channels", [](const std::string& program, int input) {
    return prepared(program)->output_channels(input);
  });
  module.def("mosaic_partners", partners_of);
  module.def("lambda_seeds", lambda_seeds);
  module.def("recipe_boxes", boxes_after);
}

}  // namespace augfuse::numpy
