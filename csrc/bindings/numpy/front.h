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

  // NumPy's kind and size of each type, in the order of DType.
  static constexpr const char* kTypeNames[] = {"u1", "u2", "f2", "??", "f4", "f8", "b1",
                                               "i1", "i2", "i4", "i8", "u4", "u8"};
  static_assert(std::size(kTypeNames) == static_cast<size_t>(DType::kUnsupported));

  static DType type_of(const py::dtype& dtype) {
    const char kind = dtype.kind();
    const auto size = dtype.itemsize();
    const auto matches = [&](const char* name) { return name[0] == kind && name[1] - '0' == size; };
    return static_cast<DType>(std::ranges::find_if(kTypeNames, matches) - kTypeNames);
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
    return Array(py::dtype(kTypeNames[static_cast<int>(tensor.type)]), tensor.shape);
  }

  static Array over(std::shared_ptr<void> memory, DType type, const Shape& shape) {
    const py::gil_scoped_acquire held;
    void* const data = memory.get();
    const py::capsule owner(new auto(std::move(memory)),
                            [](void* kept) { delete static_cast<std::shared_ptr<void>*>(kept); });
    return {py::dtype(kTypeNames[static_cast<int>(type)]), shape, data, owner};
  }
};

template <class ArrayFront>
void define_operators(py::module_& module) {
  dense::define_functions<ArrayFront>(
      [&](const char* name, auto function) { module.def(name, function.value); });
}

}  // namespace augfuse::numpy
