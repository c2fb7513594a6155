// The images that Python hands over: arrays, and files that are decoded only when their turn comes.
#pragma once

#include <cstring>

#include "bindings/numpy/front.h"
#include "jpeg/decoder.h"
#include "png/decoder.h"
#include "recipe/lists/sample_list.h"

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
    const auto use_one = [&](const Image& image) { use({image}); };
    if (const auto* file = std::get_if<jpeg::File>(&decoders_[input])) {
      return jpeg::decode(*file, region, use_one);
    }
    if (const auto* file = std::get_if<png::File>(&decoders_[input])) {
      return png::decode(*file, region, use_one);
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
  // Its content, shape, type and turn. The content is a JPEG's or PNG's bytes, or else a function
  // that decodes.
  void add_file(const py::tuple& file) {
    const Shape shape = file[1].cast<Shape>();
    const DType type = Front::type_of(file[2].cast<py::dtype>());
    const py::handle content = PyTuple_GET_ITEM(file.ptr(), 0);
    if (py::isinstance<py::bytes>(content)) {
      require(shape.size() == 3 && (shape[2] == 1 || shape[2] == 3) && type == DType::kUInt8,
              "a file decodes to grey or RGB bytes");
      const auto [transposes, flips_rows, flips_columns] = file[3].cast<std::array<bool, 3>>();
      const auto bytes = content.cast<std::string_view>();
      const Size size = *parse_size(Shape{shape[0], shape[1]});
      if (bytes.starts_with("\x89PNG")) {
        require(!(transposes || flips_rows || flips_columns), "a PNG must be upright");
        decoders_[inputs.size()] = png::File{bytes, size, int(shape[2])};
      } else {
        decoders_[inputs.size()] =
            jpeg::File{bytes, size, int(shape[2]), {transposes, flips_rows, flips_columns}};
      }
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

  std::vector<std::variant<py::handle, jpeg::File, png::File>> decoders_;
};

// `table[words]`, for which NumPy would first widen each word to eight bytes.
inline py::array_t<float> look_up_words(const py::array_t<float, py::array::c_style>& table,
                                        const py::array_t<uint16_t, py::array::c_style>& words) {
  require(table.size() == 1 << 16, "the table must have an entry for each word");
  py::array_t<float> result(Shape(words.shape(), words.shape() + words.ndim()));
  const char* const from = reinterpret_cast<const char*>(words.data());  // perhaps misaligned
  const float* const entries = table.data();
  float* const to = result.mutable_data();
  const int64_t count = words.size();
  const py::gil_scoped_release released;
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; ++i) {
    uint16_t word;
    std::memcpy(&word, from + 2 * i, sizeof word);
    to[i] = entries[word];
  }
  return result;
}

}  // namespace augfuse::numpy
