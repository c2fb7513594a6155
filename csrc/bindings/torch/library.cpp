// The schemas are in python/augfuse/torch/_library.py: the stable ABI of torch 2.10 has no tags.
#include "bindings/torch/kernels.h"

namespace augfuse::torch_binding {

STABLE_TORCH_LIBRARY_IMPL(augfuse, CPU, library) { register_kernels(library); }
STABLE_TORCH_LIBRARY_IMPL(augfuse, CUDA, library) { register_kernels(library); }

}  // namespace augfuse::torch_binding
