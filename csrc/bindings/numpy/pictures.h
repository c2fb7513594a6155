// The images that Python hands over: arrays, and files that are decoded only when their turn comes.
#pragma once

#include "bindings/numpy/front.h"
#include "jpeg/decoder.h"
#include "recipe/sample_list.h"

namespace augfuse::numpy {

class Pictures {
 public:
  // Each is an array or an `augfuse.formats.EncodedImage`. The list must outlive this.
  explicit Pictures(const py::list& given) : decoders_(given.size()) {
    inputs.reserve(given.size());
    for (const py::handle each : given) {
      if (py::isinstance<py::tuple>(each)) {
        add_file(py::reinterpret_borrow<py::tuple>(each));
      } else {
        require(py::isinstance<py::array>(each), "each image and label must be an array");
        inputs.push_back({Front::view(py::reinterpret_borrow<py::array>(each))});
      }
    }
  }

  std::vector<SampleList::Input> inputs;

  // As `SampleList::Decode`. It is called without the GIL.
  void decode(int64_t input, const Window& region,
              const std::function<void(const Clip&)>& use) const {
    if (const auto* file = std::get_if<jpeg::File>(&decoders_[input])) {
      return jpeg::decode(*file, region, [&](const Image& image) { use({image}); });
    }
    const py::gil_scoped_acquire held;
    const py::array pixels = called(std::get<py::handle>(decoders_[input]));
    const Tensor decoded = Front::view(pixels), &stated = inputs[input].tensor;
    if (decoded.shape != stated.shape || decoded.type != stated.type) {
      fail("its header says ", stated.type, " of ", to_string(stated.shape), ", but it decodes to ",
           decoded.type, " of ", to_string(decoded.shape));
    }
    const py::gil_scoped_release released;
    use(clip_of(decoded).view(region));
  }

  // Of an HWC or THWC array.
  static Clip clip_of(const Tensor& tensor) {
    Batch one;
    one.append(tensor, Layout::parse(tensor.rank() > 3 ? "THWC" : "HWC", tensor.rank(), "image"),
               "pixels");
    return one[0];
  }

 private:
  // Its content, shape, type and turn. The content is a JPEG's bytes, or else a function that
  // decodes.
  void add_file(const py::tuple& file) {
    const Shape shape = file[1].cast<Shape>();
    const DType type = Front::type_of(file[2].cast<py::dtype>());
    const py::handle content = PyTuple_GET_ITEM(file.ptr(), 0);
    if (py::isinstance<py::bytes>(content)) {
      require(shape.size() == 3 && (shape[2] == 1 || shape[2] == 3) && type == DType::kUInt8,
              "a JPEG decodes to grey or RGB bytes");
      const auto [transposes, flips_rows, flips_columns] = file[3].cast<std::array<bool, 3>>();
      decoders_[inputs.size()] = jpeg::File{content.cast<std::string_view>(),
                                            *parse_size(Shape{shape[0], shape[1]}),
                                            int(shape[2]),
                                            {transposes, flips_rows, flips_columns}};
    } else {
      decoders_[inputs.size()] = content;
    }
    inputs.push_back({{nullptr, type, shape, Shape(shape.size())}, /*is_decoded=*/false});
  }

  // A ValueError is the sample's fault. Any other, such as a lack of memory, is raised.
  static py::array called(py::handle function) {
    try {
      return function();
    } catch (py::error_already_set& error) {
      if (!error.matches(PyExc_ValueError)) throw;
      const py::bytes text = py::str(error.value()).attr("encode")("utf-8", "backslashreplace");
      fail(std::string(text));
    }
  }

  std::vector<std::variant<py::handle, jpeg::File>> decoders_;
};

}  // namespace augfuse::numpy
