#include "ops/grid_split.h"

#include "core/error.h"
#include "kernels/execute.h"

namespace augfuse {

Grid Grid::make(int64_t rows, int64_t cols, const std::optional<Shape>& size, bool include_whole,
                bool stack) {
  require(rows >= 1 && cols >= 1 && rows <= kMaxTiles && cols <= kMaxTiles / rows,
          "rows and cols must be at least 1 and make at most ", kMaxTiles, " tiles, but are ", rows,
          " and ", cols);
  return {static_cast<int>(rows), static_cast<int>(cols), parse_size(size), include_whole, stack};
}

Window Grid::part(int index, Size image) const {
  const auto [top, bottom, left, right] = edges(index, image.height, image.width);
  return {{left}, {top}, {bottom - top, right - left}};
}

void Grid::require_fits(Size image, int64_t sample) const {
  require(rows <= image.height && cols <= image.width, "image of sample ", sample, " is ", image,
          " pixels, too few for rows=", rows, " and cols=", cols);
  if (!stack || size) return;
  for (int index = 1; index < parts(); ++index) {
    require(part(index, image).size == part(0, image).size, "stack needs equal tiles, but sample ",
            sample, " gives ", part(0, image).size, " and ", part(index, image).size,
            "; pass size= to make them equal");
  }
}

std::vector<Batch> Grid::allocate(Outputs& outputs, const OutputSpec& image) const {
  const auto allocate_part = [&](int index) {
    OutputSpec spec = image;
    spec.size = [&](Size input) { return size.value_or(part(index, image.size(input)).size); };
    if (stack) spec.tiles = [&](Size) { return parts(); };
    return outputs.allocate(spec);
  };
  std::vector<Batch> batches;
  for (int index = 0; index < parts(); ++index) {
    if (!stack || index == 0) {
      batches.push_back(allocate_part(index));
      continue;
    }
    batches.push_back(batches[0]);
    for (Clip& clip : batches.back().samples) clip = clip.tile(index);
  }
  return batches;
}

void grid_split(const Context& context, const Batch& images, const Grid& grid) {
  require_image_type(images.type);
  for (int64_t sample = 0; sample < images.size(); ++sample) {
    grid.require_fits(images[sample].first.size, sample);
  }
  const std::vector<Batch> parts = grid.allocate(context.outputs, {images.type, std::identity{}});

  Plan plan;
  for (int64_t sample = 0; sample < images.size(); ++sample) {
    for (int index = 0; index < grid.parts(); ++index) {
      const Window part = grid.part(index, images[sample].first.size);
      Pass pass(images[sample].first.size);
      pass.look_through(part);
      if (grid.size && grid.size != part.size) pass.resize(*grid.size);
      plan.add(images[sample], parts[index][sample], pass);
    }
  }
  execute(context.device, plan);
}

}  // namespace augfuse
