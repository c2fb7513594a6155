// The schemas are in python/augfuse/torch/_library.py: the stable ABI of torch 2.10 has no tags.
#include <torch/csrc/stable/library.h>

#include "bindings/dense_operators.h"
#include "bindings/dense_recipes.h"
#include "bindings/torch/front.h"

namespace augfuse::torch_binding {
namespace {

void register_kernels(torch::stable::detail::StableLibrary& library) {
  using Operators = dense::Operators<Front>;
  library.impl("gamma", TORCH_BOX(&Operators::gamma));
  library.impl("grid_split", TORCH_BOX(&Operators::grid_split));
  library.impl("thin_plate_spline", TORCH_BOX(&Operators::thin_plate_spline));
  using Recipes = dense::Recipes<Front>;
  library.impl("recipe_image", TORCH_BOX(&Recipes::images));
  library.impl("recipe_mask", TORCH_BOX(&Recipes::masks));
  library.impl("recipe_rows", TORCH_BOX(&Recipes::rows));
  library.impl("warp_points", TORCH_BOX(&Recipes::warp_points));
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(augfuse, CPU, library) { register_kernels(library); }
STABLE_TORCH_LIBRARY_IMPL(augfuse, CUDA, library) { register_kernels(library); }

}  // namespace augfuse::torch_binding
