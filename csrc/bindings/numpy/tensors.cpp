#include "bindings/numpy/tensors.h"

#include "bindings/numpy/front.h"
#include "bindings/tensor_lists.h"
#include "cpu/pages.h"

namespace augfuse::numpy {
namespace {

py::module_ torch() { return py::module_::import("torch"); }

// It asks each tensor for its memory through Python.
struct TensorFront {
  using Array = py::object;
  static constexpr dense::DefaultLayouts kLayouts = dense::kTorchLayouts;
  static constexpr bool kKeepsChannelsLast = true;

  class Call {
   public:
    explicit Call(const Array&) {}
    Device device() { return {threads_}; }

   private:
    cpu::TransientThreads threads_{torch().attr("get_num_threads")().cast<int>()};
    py::gil_scoped_release released_;
  };

  static Tensor view(const Array& array) {
    const py::gil_scoped_acquire held;
    const std::string name = py::str(array.attr("dtype"));
    int type = 0;
    while (DType(type) != DType::kUnsupported && name != "torch." + name_of(DType(type))) ++type;
    return {reinterpret_cast<void*>(array.attr("data_ptr")().cast<uintptr_t>()), DType(type),
            array.attr("shape").cast<Shape>(), array.attr("stride")().cast<Shape>()};
  }
  static Tensor host_view(const Array& array) { return view(array); }
  static bool share_device(const Array&, const Array&) { return true; }

  static Array empty(const Array&, const Tensor& tensor) {
    using namespace py::literals;
    const py::gil_scoped_acquire held;
    Array array = torch().attr("empty_strided")(
        tensor.shape, tensor.strides, "dtype"_a = torch().attr(name_of(tensor.type).c_str()),
        "device"_a = "cpu");
    cpu::prefer_huge_pages(view(array).data, array.attr("nbytes").cast<uint64_t>());
    return array;
  }

  static Array over(std::shared_ptr<void> memory, DType type, const Shape& shape) {
    const py::gil_scoped_acquire held;
    return torch().attr("from_numpy")(Front::over(std::move(memory), type, shape));
  }

 private:
  static std::string name_of(DType type) { return std::string(info(type).name); }
};

}  // namespace

void define_for_tensors(py::module_ module) {
  define_operators<TensorFront>(module);
  module.def("recipe_list", dense::recipe_list<TensorFront>);
}

}  // namespace augfuse::numpy
