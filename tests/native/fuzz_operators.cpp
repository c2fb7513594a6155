// A libFuzzer target for every native entry point: shapes, strides, types, parameters and programs.
// `native_tests fuzz` feeds it seeded random bytes, and scripts/harden.sh runs it under libFuzzer.
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <numeric>
#include <sstream>

#include "fuzz_operators.h"
#include "ops/gamma.h"
#include "ops/thin_plate_spline.h"
#include "recipe/apply.h"
#include "recipe/labels.h"
#include "trial.h"

namespace augfuse::testing {
namespace {

class Choices {
 public:
  explicit Choices(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  int below(int count) { return (next_ < bytes_.size() ? bytes_[next_++] : 0) % count; }
  template <class T>
  T among(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }
  // Mostly within the range, and now and then something extreme.
  double number(double low, double high, int rarity = 64) {
    if (below(rarity) != 1) return low + (high - low) * below(256) / 255;
    using Limits = std::numeric_limits<double>;
    return among({0.0, 1e-45, 1e-9, 0.5, 1.0, 90.0, 32768.0, 3e9, 1e15, 1e29, 1e300,
                  Limits::infinity(), Limits::quiet_NaN()}) *
           among({1, -1});
  }
  std::vector<double> numbers(int count, double low, double high) {
    std::vector<double> values(count);
    for (double& value : values) value = number(low, high, 256);
    return values;
  }
  std::optional<Shape> size() {
    return below(2) ? std::optional(Shape{below(70), below(4) ? below(70) : 250 + below(20)})
                    : std::nullopt;
  }

 private:
  std::span<const uint8_t> bytes_;
  size_t next_ = 0;
};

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

// Builds one step of a program.
class StepWriter {
 public:
  explicit StepWriter(std::string_view name) { text_ << "{\"step\":\"" << name << '"'; }

  template <class T>
  StepWriter& field(std::string_view name, const T& value) {
    text_ << ",\"" << name << "\":" << value;
    return *this;
  }
  StepWriter& list(std::string_view name, std::initializer_list<double> values) {
    field(name, '[');
    for (const double& value : values) text_ << (&value == values.begin() ? "" : ",") << value;
    text_ << ']';
    return *this;
  }
  StepWriter& word(std::string_view name, const char* value) {
    return field(name, std::quoted(value));
  }
  operator std::string() const { return text_.str() + "}"; }

 private:
  std::ostringstream text_;
};

std::string any_step(Choices& choose, int depth);

std::string any_steps(Choices& choose, int count, int depth) {
  std::string steps;
  while (count--) steps += (steps.empty() ? "" : ",") + any_step(choose, depth);
  return steps;
}

std::string any_step(Choices& choose, int depth) {
  const auto n = [&](double low, double high) { return choose.number(low, high); };
  const auto whole = [&](int count) { return std::round(choose.number(0, count - 1)); };
  const double p = choose.among({1.0, 1.0, 0.5});
  const auto warp = [&](StepWriter& step) -> std::string {
    const char* padding = choose.among({"zeros", "border", "reflection"});
    if (padding[0] == 'z') step.field("fill_value", n(0, 300));
    return step.field("p", p)
        .word("padding_mode", padding)
        .word("resample", choose.among({"bilinear", "nearest"}));
  };
  switch (choose.below(depth < 3 ? 15 : 13)) {
    case 0:
      return StepWriter("RandomHorizontalFlip").field("p", p);
    case 1:
      return StepWriter("RandomVerticalFlip").field("p", p);
    case 2:
      return warp(StepWriter("RandomAffine")
                      .list("degrees", {n(-180, 0), n(0, 180)})
                      .list("translate", {n(0, 1), n(0, 1)})
                      .list("scale", {n(0.2, 1), n(1, 3), n(0.2, 1), n(1, 3)})
                      .list("shear", {n(-40, 0), n(0, 40), n(-9, 0), n(0, 9)}));
    case 3:
      return warp(StepWriter("RandomThinPlateSpline")
                      .field("scale", n(0, 1))
                      .list("grid", {2 + whole(3), 2 + whole(3)}));
    case 4:
      return StepWriter("RandomRoll").field("p", p).list("shift", {n(0, 1), n(0, 1)});
    case 5:
      if (choose.below(2)) return StepWriter("Resize").field("size", 1 + whole(60));
      return StepWriter("Resize").list("size", {1 + whole(60), 1 + whole(60)});
    case 6:
      return StepWriter("CenterCrop").list("size", {1 + whole(50), 1 + whole(80)});
    case 7:
      return StepWriter("RandomResizedCrop")
          .list("size", {1 + whole(40), 1 + whole(40)})
          .list("scale", {n(0, 0.5), n(0.5, 1)})
          .list("ratio", {n(0.1, 1), n(1, 9)});
    case 8:
      return StepWriter("CentralResizedCrop").list("size", {1 + whole(40), 1 + whole(40)});
    case 9:
      return StepWriter("RandomGamma")
          .field("p", p)
          .list("gamma", {n(0, 1), n(1, 3)})
          .list("gain", {n(0, 1), n(1, 2)});
    case 10:
      return StepWriter("RandomContrast").field("p", p).list("contrast", {n(0, 1), n(1, 2)});
    case 11:
      return StepWriter("RandomBrightness").field("p", p).field("brightness", n(0, 1));
    case 12:
      return StepWriter("RandomCutout")
          .field("p", p)
          .list("blocks", {whole(2), 1 + whole(3)})
          .list("size", {n(0, 0.5), n(0.5, 1)})
          .field("fill", n(0, 300));
    case 13:
      return StepWriter("Compose").field("steps",
                                         "[" + any_steps(choose, choose.below(5), depth + 1) + "]");
    default:
      return StepWriter("OneOf")
          .field("p", p)
          .list("weights", {n(0, 1), n(0, 1)})
          .field("steps", "[" + any_steps(choose, 2, depth + 1) + "]");
  }
}

std::string any_program(Choices& choose) {
  StepWriter recipe("Compose");
  recipe.field("seed", choose.below(256)).field("mask_fill", 1);
  if (choose.below(4)) recipe.field("max_value", choose.number(1, 255));
  if (choose.below(8) == 1) recipe.field("min_value", choose.number(-1, 1));
  if (choose.below(2)) recipe.list("keypoint_flip", {1, 0});
  std::string steps = any_steps(choose, 1 + choose.below(4), 1);
  if (choose.below(3) == 1) {
    steps += "," + std::string(StepWriter("Normalize")
                                   .word("dtype", info(DType(choose.below(5))).name.data())
                                   .field("mean", choose.number(0, 1))
                                   .field("std", choose.number(0, 1)));
  }
  if (choose.below(3) == 1) {
    steps += "," + std::string(StepWriter("Layout").word("layout", choose.among({"HWC", "CHW"})));
  }
  if (choose.below(4) == 1) {
    StepWriter grid("GridSplit");
    if (choose.below(2)) grid.list("size", {9, 11});
    grid.field("rows", 2).field("cols", choose.below(4));
    steps +=
        "," +
        std::string(grid.field("include_whole", choose.below(2)).field("stack", choose.below(2)));
  }
  std::string program = recipe.field("steps", "[" + steps + "]");
  while (choose.below(16) == 1) {
    program[choose.below(256) * program.size() / 256] =
        choose.among({' ', '[', '9', '-', 'e', '\0'});
  }
  return program;
}

void move_labels(const Recipe& recipe, const DrawnSample& sample, std::vector<double> rows) {
  for (Role role : {Role::kKeypoints, Role::kXyxy, Role::kXywh, Role::kCxcywh}) {
    const int64_t columns = is_boxes(role) ? 4 : 2;
    const Shape shape{std::ssize(rows) / columns, columns};
    std::vector<double> moved(rows.size());
    bool flags[8];
    try {
      move_rows(recipe, sample, role, {{rows.data(), DType::kFloat64, shape, {columns, 1}}, {}},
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
  const int kind = choose.below(7);
  const Role role = kind == 5 ? Role::kMask : kind == 6 ? Role::kMap : Role::kImage;
  const bool guard_after = choose.below(2);
  const GuardedArray input =
      any_array(choose, DType(choose.below(role == Role::kImage ? 5 : 13)), guard_after);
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

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  augfuse::testing::fuzz_operators({data, size});
  return 0;
}
