#pragma once

#include "bindings/dense_operators.h"
#include "bindings/dense_recipes.h"

namespace augfuse::dense {

template <auto function>
using Function = std::integral_constant<decltype(function), function>;

// Calls define(name, Function) for each function that NumPy and torch both have.
template <class Front, class Define>
void define_functions(Define define) {
  define("gamma", Function<&Operators<Front>::gamma>{});
  define("grid_split", Function<&Operators<Front>::grid_split>{});
  define("tile", Function<&Operators<Front>::tile>{});
  define("merge", Function<&Operators<Front>::merge>{});
  define("thin_plate_spline", Function<&Operators<Front>::thin_plate_spline>{});
  define("warp_points", Function<&Operators<Front>::warp_points>{});
  define("recipe_alone", Function<&RecipeCall<Front>::run_alone>{});
  define("mix", Function<&mix<Front>>{});
  define("recipe", Function<&RecipeCall<Front>::run>{});
}

}  // namespace augfuse::dense
