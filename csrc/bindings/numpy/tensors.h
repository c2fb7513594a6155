#pragma once

#include <pybind11/pybind11.h>

namespace augfuse::numpy {

// The kernels of `torch.ops.augfuse` for CPU tensors, which a build without torch's headers uses.
void define_for_tensors(pybind11::module_ module);

}  // namespace augfuse::numpy
