// What Python asks of volumes without moving them.
#pragma once

#include "bindings/numpy/inspection.h"
#include "bindings/numpy/lists.h"
#include "recipe/volumes/foreground.h"

namespace augfuse::numpy {

// The arguments are as for `recipe_list`, in the layout CDHW. Of the images, only the shapes are
// read. Returns the faults, and for each good sample by row: the corner and extent of what is read
// of it, and what `draws_of` gives for the first recipe.
inline py::tuple volume_draws(const py::list& arrays, Shape roles, Shape owners, Shape flips,
                              Shape gives, const std::string& programs,
                              std::optional<py::array> ids, py::array epoch, py::array view,
                              bool every_step) {
  require(arrays.size() > roles.size(), "a list of volumes must not be empty");
  const int64_t samples = arrays.size() - roles.size();
  Pictures pictures(arrays);
  dense::FieldLists{roles, owners, Shape(roles.size(), true), flips, gives}.describe(
      pictures.inputs, samples, true);
  const SampleList::Recipes recipes = dense::prepared_each(programs);
  require(recipes[0]->takes_volumes, "the recipe is not for volumes");
  SampleList list(pictures.inputs, samples, recipes, dense::identities<Front>(ids, epoch, view),
                  {.layout = Layout::parse("CDHW", 4, "image"), .drawing = {true, every_step}});
  Threads own_thread;
  list.draw({own_thread}, nullptr);
  py::dict drawn;
  for (int64_t row = 0; row < samples; ++row) {
    if (!list.faults()[row].empty()) continue;
    const DrawnSample& sample = list.draw_of(0, row);
    std::vector<int> passes;
    const Chain chain(*sample.volume, Role::kImage, 0, DType::kFloat32, false, &passes);
    drawn[py::int_(row)] =
        py::make_tuple(list.box_of(row)->first, list.box_of(row)->extent,
                       py::make_tuple(steps_of(sample, passes), chain.passes.size() - 1,
                                      to_python(std::optional(sample.volume->extent))));
  }
  return py::make_tuple(to_python(list.faults()), drawn);
}

inline py::array_t<double> foreground_of(const py::array& mask) {
  Batch one;
  one.append(Front::view(mask), Layout::parse("DHW", int(mask.ndim()), "mask"), "mask");
  require(one.type != DType::kUnsupported, "mask must hold real numbers");
  const std::vector<double> rows = [&] {
    const py::gil_scoped_release released;
    return count_foreground(one[0]);
  }();
  return py::array_t<double>(Shape{std::ssize(rows) / kForegroundColumns, kForegroundColumns},
                             rows.data());
}

inline void define_volumes(py::module_& module) {
  module.def("volume_draws", volume_draws);
  module.def("find_foreground", foreground_of);
  module.def("require_volume_size",
             [](const Shape& sides) { checked_extent(sides, "the volume"); });
}

}  // namespace augfuse::numpy
