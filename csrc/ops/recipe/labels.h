// Moves keypoints and boxes with their image, on the host and in float64.
#pragma once

#include "ops/recipe/recipe.h"

namespace augfuse {

// Keypoints have 2 columns, (x, y) of pixel centres. Boxes have 4, XYXY on pixel edges.
struct MovedRows {
  std::vector<double> values;
  std::vector<bool> visible;

  // Rows keep float64, and are float32 otherwise.
  static DType type_for(DType input) { return input == DType::kFloat64 ? input : DType::kFloat32; }
  // Writes into contiguous arrays, from row `first` on.
  void write(const Tensor& rows, const Tensor& flags, int64_t first = 0) const;
};

std::string_view rows_name(int columns);

MovedRows move_rows(const Recipe& recipe, const Identities& identities, const Batch& images,
                    int64_t sample, std::span<const double> rows, int columns);

}  // namespace augfuse
