// Recipes on a list of arrays and files.
#pragma once

#include "bindings/dense_lists.h"
#include "bindings/numpy/pictures.h"
#include "jpeg/sound_files.h"
#include "kernels/execute.h"
#include "recipe/region.h"

namespace augfuse::numpy {

// By row, of those that have one. A damaged file may put any bytes into a message.
inline py::dict to_python(const std::vector<std::string>& faults) {
  py::dict by_row;
  for (size_t row = 0; row < faults.size(); ++row) {
    if (faults[row].empty()) continue;
    by_row[py::int_(row)] = py::bytes(faults[row]).attr("decode")("utf-8", "replace");
  }
  return by_row;
}

// `arrays` has the image of each sample, and then the fields. Returns the outputs of `SampleList`,
// and the faults.
inline py::tuple recipe_list(const py::list& arrays, Shape roles, Shape owners,
                             Shape channels_first, Shape flips, Shape gives,
                             const std::string& programs, std::optional<py::array> ids,
                             py::array epoch, py::array view, const Shape& sizes,
                             const std::string& layout, bool moves_images, bool stacks_images,
                             int64_t pad_to, int64_t partners_only, const Shape& valid, int threads,
                             cpu::OutputMemory& memory) {
  require(arrays.size() > roles.size(), "a list of images must not be empty");
  const int64_t samples = arrays.size() - roles.size();
  Pictures pictures(arrays);
  dense::FieldLists{roles, owners, channels_first, flips, gives}.describe(pictures.inputs, samples,
                                                                          moves_images);
  SampleList list(pictures.inputs, samples, dense::prepared_each(programs),
                  dense::identities<Front>(ids, epoch, view),
                  dense::list_options(layout, sizes, stacks_images, pad_to, partners_only, valid));
  const SampleList::Decode decode = std::bind_front(&Pictures::decode, &pictures);
  cpu::TransientThreads pool(threads);
  {
    const py::gil_scoped_release released;
    list.draw({pool}, decode);
  }
  py::list results;
  memory.start_call();
  list.allocate([&](int64_t, DType type, const Shape& shape) {
    const py::array output = dense::reusing<Front>(memory, epoch, type, shape);
    results.append(output);
    return Front::view(output);
  });
  {
    const py::gil_scoped_release released;
    list.run({pool}, decode);
  }
  return py::make_tuple(results, to_python(list.faults()));
}

// The top, left, height and width of what each sample's draw reads. That is all of it if the draw
// fails, which running the recipe will then report.
inline py::array_t<int32_t> regions_of(const std::string& program, const std::vector<Shape>& sizes,
                                       std::optional<py::array> ids, py::array epoch,
                                       py::array view) {
  const auto recipe = prepared(program);
  const Identities who = dense::identities<Front>(ids, epoch, view);
  who.require_samples(sizes.size());
  const Drawer drawer(*recipe, who, DType::kFloat32, {.knows_type = false});
  py::array_t<int32_t> regions(Shape{std::ssize(sizes), 4});
  int32_t* to = regions.mutable_data();
  const py::gil_scoped_release released;
  for (size_t sample = 0; sample < sizes.size(); ++sample) {
    Window region = whole(*parse_size(sizes[sample]));
    try {
      region = region_read_by(drawer.draw(sample, region.size));
    } catch (const std::invalid_argument&) {
    }
    for (int value : {region.y.first, region.x.first, region.size.height, region.size.width}) {
      *to++ = value;
    }
  }
  return regions;
}

// Does the work for each index without the GIL, and returns why any were refused.
inline py::dict faults_of_each(int64_t count, int threads,
                               const std::function<void(int64_t)>& work) {
  std::vector<std::string> faults(count);
  {
    const py::gil_scoped_release released;
    cpu::TransientThreads pool(threads);
    cpu::parallel_for(pool, threads, count, [&](int64_t index) {
      try {
        work(index);
      } catch (const std::invalid_argument& error) {
        faults[index] = error.what();
      }
    });
  }
  return to_python(faults);
}

// Fills each target from its array or file, from the row and column in `corners` on. All are HWC or
// THWC. Returns the faults.
inline py::dict copy_regions(const py::list& sources,
                             const std::vector<std::pair<int, int>>& corners,
                             const py::list& targets, int threads) {
  const Pictures from(sources), to(targets);
  const int64_t count = corners.size();
  require(std::ssize(from.inputs) == count && std::ssize(to.inputs) == count,
          "each source needs a corner and a target");
  return faults_of_each(count, threads, [&](int64_t index) {
    const Clip source = Pictures::clip_of(from.inputs[index].tensor);
    const Clip target = Pictures::clip_of(to.inputs[index].tensor);
    const auto [top, left] = corners[index];
    const Window region{{left}, {top}, target.first.size};
    require(top >= 0 && left >= 0 && top <= source.first.size.height - region.size.height &&
                left <= source.first.size.width - region.size.width &&
                source.first.channels == target.first.channels && source.frames == target.frames &&
                source.first.type == target.first.type && to.inputs[index].is_decoded,
            "a target must be like a region of its source");
    const auto store = [&](const Clip& pixels) {
      Pass pass(region.size);
      pass.exact_fill = 0;
      Plan plan;
      if (target.first.channels) plan.add(pixels, target, pass);
      Threads own_thread;
      execute({own_thread}, plan);
    };
    from.inputs[index].is_decoded ? store(source.view(region)) : from.decode(index, region, store);
  });
}

inline py::dict damaged_jpegs(const std::vector<std::string_view>& files, int threads) {
  return faults_of_each(std::ssize(files), threads,
                        [&](int64_t index) { jpeg::require_sound_once(files[index]); });
}

inline void define_lists(py::module_& module) {
  py::class_<cpu::OutputMemory>(module, "ReusedMemory").def(py::init());
  module.def("recipe_list", recipe_list);
  module.def("regions_of", regions_of);
  module.def("copy_regions", copy_regions);
  module.def("damaged_jpegs", damaged_jpegs);
  module.def("look_up_words", look_up_words);
  module.attr("LIBJPEG_VERSION") = jpeg::library_version();
  module.attr("LIBPNG_VERSION") = png::library_version();
  module.def("require_sound_jpeg", jpeg::require_sound, py::call_guard<py::gil_scoped_release>());
}

}  // namespace augfuse::numpy
