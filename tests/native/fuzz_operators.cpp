// A libFuzzer target for every native entry point: shapes, strides, types, parameters and programs.
// `native_tests fuzz` feeds it seeded random bytes, and scripts/harden.sh runs it under libFuzzer.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "choices.h"
#include "fuzz_operators.h"
#include "ops/gamma.h"
#include "ops/thin_plate_spline.h"
#include "ops/tiles.h"
#include "recipe/apply.h"
#include "recipe/labels/rows.h"
#include "trial.h"

namespace augfuse::testing {
namespace {

GuardedArray any_array(Choices& choose, DType type, bool guard_after) {
  const Shape shape{choose.below(3), 1 + choose.below(2), 1 + choose.below(40),
                    choose.below(8) ? 1 + choose.below(70) : 250 + choose.below(20),
                    choose.among({1, 1, 3, 3, 3, 2, 4, 5})};
  Shape strides(5);
  int64_t stride = 1;
  using Order = std::array<int, 5>;
  for (int axis :
       choose.among({Order{4, 3, 2, 1, 0}, Order{3, 2, 4, 1, 0}, Order{2, 3, 0, 4, 1}})) {
    strides[axis] = stride * choose.among({1, 1, 1, 1, 1, 1, 1, 1, -1, -1, 2, 0});
    stride =
        std::max(std::abs(strides[axis]) * shape[axis], stride) + choose.among({0, 0, 0, 0, 1});
  }
  GuardedArray array(type, shape, strides, guard_after);
  uint32_t state = choose.below(256);
  for (uint8_t& byte : array.bytes) byte = (state = state * 1664525 + 1013904223) >> 24;
  return array;
}

Argument points(const char* name, std::vector<double> values) {
  return Argument::dense(
      name, {values.data(), DType::kFloat64, {std::ssize(values) / 2, 2}, {2, 1}}, 1, 2);
}

void move_labels(const Recipe& recipe, const DrawnSample& sample, std::vector<double> rows) {
  for (Role role : {Role::kKeypoints, Role::kXyxy, Role::kXywh, Role::kCxcywh}) {
    const int64_t columns = is_boxes(role) ? 4 : 2;
    const Shape shape{std::ssize(rows) / columns, columns};
    std::vector<double> moved(rows.size());
    bool flags[8];
    try {
      move_rows(recipe, sample, role, 0, {{rows.data(), DType::kFloat64, shape, {columns, 1}}, {}},
                {{moved.data(), DType::kFloat64, shape, {columns, 1}},
                 Tensor{flags, DType::kBool, {shape[0]}, {1}}});
    } catch (const std::invalid_argument&) {
      continue;
    }
    const auto is_finite = [](float value) { return std::isfinite(value); };
    check(std::ranges::all_of(moved, is_finite) || !std::ranges::all_of(rows, is_finite),
          "labels stay finite");
  }
}

}  // namespace

bool fuzz_operators(std::span<const uint8_t> bytes) {
  Choices choose(bytes);
  const int kind = choose.below(9);
  const Role role = kind == 5 ? Role::kMask : kind == 6 ? Role::kMap : Role::kImage;
  const bool guard_after = choose.below(2);
  const GuardedArray input = any_array(choose,
                                       role == Role::kImage && !choose.below(6)
                                           ? DType::kInt16
                                           : DType(choose.below(role == Role::kImage ? 5 : 13)),
                                       guard_after);
  Trial trial{input, Layout::parse("NTHWC", 5, "image"), {}, guard_after, std::nullopt};

  if (kind == 0) {
    trial.cuda_tolerance = 0;
    trial.apply = [exponent = Argument::constant("gamma", choose.number(0.1, 3, 4)),
                   gain = Argument::constant("gain", choose.number(0, 2, 4)),
                   white = choose.number(1, 255, 4)](const Context& context, const Batch& images) {
      gamma(context, images, exponent, gain, {{}, white});
    };
  } else if (kind == 1) {
    const auto size = choose.size();
    if (!size || !info(input.tensor.type).is_float) trial.cuda_tolerance = size ? 1 : 0;
    trial.apply = [size, rows = choose.below(4), cols = choose.below(5), flags = choose.below(4)](
                      const Context& context, const Batch& images) {
      grid_split(context, images, Grid::make(rows, cols, size, flags & 1, flags & 2));
    };
  } else if (kind == 2) {
    const int count = choose.below(12);
    const SplineArguments arguments{
        points("src", choose.numbers(2 * count, -20, 90)),
        points("dst", choose.numbers(2 * count, 0, 70)),
        Argument::constant("smoothing", choose.below(2) * choose.number(0, 99, 8)),
        Argument::constant("fill", choose.number(0, 300, 8)),
        choose.size(),
        choose.below(8) == 1,
        choose.among({"bilinear", "nearest"}),
        choose.among({"constant", "replicate", "reflect"})};
    trial.apply = [arguments](const Context& context, const Batch& images) {
      thin_plate_spline(context, images, arguments);
    };
  } else if (kind == 7) {
    trial.cuda_tolerance = 0;
    trial.apply = [size = Size{4 + choose.below(50), 4 + choose.below(80)},
                   overlap = choose.number(0, 0.6),
                   fill = choose.below(2)](const Context& context, const Batch& images) {
      tile(context, images, size, overlap, fill);
    };
  } else if (kind == 8) {
    // Every tile is the same image.
    trial.apply = [image = Size{1 + choose.below(60), 1 + choose.below(100)},
                   overlap = choose.number(0, 0.9),
                   window = choose.among({"constant", "gaussian"})](const Context& context,
                                                                    const Batch& tiles) {
      int64_t count = 0;
      for (const Clip& clip : tiles.samples) {
        count = Tiling(image, clip.first.size, overlap).count();
        require(count <= 1000, "too many");
      }
      merge(context, tiles, count, image, overlap, window);
    };
  } else {
    const std::string program = any_program(choose);
    std::vector<double> rows = choose.numbers(8, -10, 60);
    for (int i : {2, 3, 6, 7}) rows[i] = rows[i - 2] + std::abs(rows[i]);
    trial.apply = [=](const Context& context, const Batch& images) {
      const Recipe recipe(program);
      const auto samples = draw_batch(
          recipe, {}, {role == Role::kImage ? images.type : DType::kUInt8, images.samples},
          context.device.threads);
      for (const DrawnSample& sample : samples) {
        // Intermediates are not the operator's outputs, so the trial's own limit misses them.
        sample.for_each_map([](const Map& map) {
          require(int64_t{map.to.height} * map.to.width <= 1 << 16, "too large");
        });
        if (context.device.gpu) move_labels(recipe, sample, rows);
      }
      // The two devices look at different pixels, so one might refuse what the other lets by.
      require(recipe.levels.max_value || !recipe.clamps || !info(images.type).is_float, "unscaled");
      apply(context, recipe, samples, images.samples, role, images);
    };
  }
  return trial.run();
}

}  // namespace augfuse::testing
