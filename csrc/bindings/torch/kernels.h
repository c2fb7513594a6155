#pragma once

#include <torch/csrc/stable/library.h>

#include "bindings/dense_functions.h"
#include "bindings/tensor_lists.h"
#include "bindings/torch/front.h"

namespace augfuse::torch_binding {

inline void register_kernels(torch::stable::detail::StableLibrary& library) {
  dense::define_functions<Front>([&]<class Function>(const char* name, Function) {
    library.impl(name, TORCH_BOX(Function::value));
  });
  library.impl("recipe_list", TORCH_BOX(&dense::recipe_list<Front>));
}

}  // namespace augfuse::torch_binding
