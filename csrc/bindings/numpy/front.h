// NumPy arrays as `bindings/dense.h` wants them.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <atomic>

#include "bindings/dense_functions.h"
#include "cpu/parallel.h"

namespace augfuse::numpy {

namespace py = pybind11;

inline std::atomic<int> thread_count = 1;

struct Front {
  using Array = py::array;
  static constexpr dense::DefaultLayouts kLayouts = {"HW", "HWC", "NHWC", "NTHWC"};
  static constexpr bool kKeepsChannelsLast = false;

  class Call {
   public:
    explicit Call(const Array&) {}
    Device device() { return {threads_}; }

   private:
    py::gil_scoped_release released_;
    cpu::TransientThreads threads_{thread_count};
  };

  static DType type_of(const py::dtype& dtype) {
    const std::string bits = std::to_string(8 * dtype.itemsize());
    switch (dtype.kind()) {
      case 'b':
        return DType::kBool;
      case 'i':
        return dtype_named("int" + bits);
      case 'u':
        return dtype_named("uint" + bits);
      case 'f':
        return dtype_named("float" + bits);
      default:
        return DType::kUnsupported;
    }
  }

  // Outputs are allocated and viewed in mid-call, while the GIL is released.
  static Tensor view(const Array& array) {
    const py::gil_scoped_acquire held;
    Tensor tensor{const_cast<void*>(array.data()), type_of(array.dtype()), {}, {}};
    for (int axis = 0; axis < array.ndim(); ++axis) {
      tensor.shape.push_back(array.shape(axis));
      tensor.strides.push_back(array.strides(axis) / std::max<int64_t>(array.itemsize(), 1));
    }
    return tensor;
  }
  static Tensor host_view(const Array& array) { return view(array); }

  static Array empty(const Array&, const Tensor& tensor) {
    const py::gil_scoped_acquire held;
    require(tensor.type != DType::kBFloat16, "NumPy has no bfloat16");
    return Array(py::dtype(std::string(info(tensor.type).name)), tensor.shape);
  }
};

template <class ArrayFront>
void define_operators(py::module_& module) {
  dense::define_functions<ArrayFront>(
      [&](const char* name, auto function) { module.def(name, function.value); });
}

}  // namespace augfuse::numpy
