// The schemas are in python/augfuse/torch/_library.py: the stable ABI of torch 2.10 has no tags.
#include <torch/csrc/stable/library.h>

#include "bindings/dense_functions.h"
#include "bindings/torch/front.h"

namespace augfuse::torch_binding {
namespace {

void register_kernels(torch::stable::detail::StableLibrary& library) {
  dense::define_functions<Front>([&]<class Function>(const char* name, Function) {
    library.impl(name, TORCH_BOX(Function::value));
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(augfuse, CPU, library) { register_kernels(library); }
STABLE_TORCH_LIBRARY_IMPL(augfuse, CUDA, library) { register_kernels(library); }

}  // namespace augfuse::torch_binding
