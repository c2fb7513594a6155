#include "ops/tiles.h"

#include <cmath>

#include "core/error.h"
#include "kernels/execute.h"

namespace augfuse {
namespace {

constexpr int kWeightsPastTheEnd = 16;  // which a vector may load

int step_for(int size, double overlap) {
  return overlap < 1 ? std::max(int(size * (1 - overlap)), 1) : size - int(overlap);
}

}  // namespace

Tiling::Tiling(Size image, Size tile, double overlap) {
  const bool is_in_pixels =
      overlap == std::trunc(overlap) && overlap < std::min(tile.height, tile.width);
  require(overlap >= 0 && (overlap < 1 || is_in_pixels),
          "overlap must be a share below 1, or whole pixels fewer than a tile's side, but is ",
          overlap, " for tiles of ", tile);
  x = {image.width, tile.width, step_for(tile.width, overlap)};
  y = {image.height, tile.height, step_for(tile.height, overlap)};
  require(count() <= kMaxOverlappingTiles, "an image of ", image, " would have ", count(),
          " tiles of ", tile, ", past the limit of ", kMaxOverlappingTiles);
}

std::vector<float> window_weights(Size tile, std::string_view window) {
  require(window == "constant" || window == "gaussian" || window == "sum", "there is no window \"",
          window, "\"");
  std::vector<float> weights;
  for (int size : {tile.width, tile.height}) {
    for (int i = 0; i < size; ++i) {
      const double sigmas = (i - (size - 1) / 2.0) / (size / 8.0);
      weights.push_back(window == "gaussian" ? float(std::exp(-sigmas * sigmas / 2)) : 1);
    }
  }
  return weights;
}

void tile(const Context& context, const Batch& images, Size size, double overlap, double fill) {
  const DTypeInfo& type = info(images.type);
  require(images.type != DType::kUnsupported, "image must hold real numbers");
  require(
      type.is_float || (fill >= type.lowest && fill <= type.highest && fill == std::trunc(fill)),
      "fill is ", fill, ", which ", images.type, " cannot hold");
  const Batch output =
      context.outputs.allocate({images.type, [=](Size) { return size; },
                                [=](Size image) { return Tiling(image, size, overlap).count(); }});

  Plan plan;
  for (int64_t sample = 0; sample < images.size(); ++sample) {
    const Size image = images[sample].first.size;
    const Tiling tiling(image, size, overlap);
    const Size inside{std::min(size.height, image.height), std::min(size.width, image.width)};
    for (int index = 0; index < tiling.count(); ++index) {
      const int left = tiling.left_of(index), top = tiling.top_of(index);
      Pass pass(image);
      pass.exact_fill = fill;
      pass.look_through({{std::max(left, 0)}, {std::max(top, 0)}, inside});
      if (inside != size) {
        pass.add(
            Map::of_shift(inside, size, std::max(-left, 0), std::max(-top, 0), Border::kConstant));
      }
      plan.add(images[sample], output[sample].tile(index), pass);
    }
  }
  execute(context.device, plan);
}

void merge(const Context& context, const Batch& tiles, int64_t count, Size image, double overlap,
           std::string_view window) {
  require_image_type(tiles.type);
  const Batch output = context.outputs.allocate({tiles.type, [=](Size) { return image; }});
  Plan plan;
  for (int64_t sample = 0; sample < tiles.size(); ++sample) {
    const Size size = tiles[sample].first.size;
    const Tiling tiling(image, size, overlap);
    require(count == tiling.count(), "an image of ", image, " has ", tiling.count(), " tiles of ",
            size, " at an overlap of ", overlap, ", but there are ", count);
    Pass pass(size);
    pass.sampler = Merging{tiling.x, tiling.y, tiles[sample].stride_tile, window != "sum"};
    pass.table = window_weights(size, window);
    pass.table.resize(pass.table.size() + kWeightsPastTheEnd);
    plan.add(tiles[sample], output[sample], pass);
  }
  execute(context.device, plan);
}

}  // namespace augfuse
