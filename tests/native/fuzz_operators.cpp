// A libFuzzer target for every native entry point: shapes, strides, types, parameters and programs.
// `native_tests fuzz` feeds it seeded random bytes, and scripts/harden.sh runs it under libFuzzer.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <sstream>

#include "fuzz_operators.h"
#include "ops/gamma/gamma.h"
#include "ops/recipe/apply.h"
#include "ops/recipe/labels.h"
#include "ops/thin_plate_spline/thin_plate_spline.h"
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

void write_step(Choices& choose, std::ostream& out, int depth) {
  const auto line = [&](const char* name, std::initializer_list<double> arguments) {
    out << '\n' << name;
    for (double argument : arguments) out << ' ' << argument;
  };
  const auto n = [&](double low, double high) { return choose.number(low, high); };
  const auto whole = [&](int count) { return std::round(choose.number(0, count - 1)); };
  const double p = choose.among({1.0, 1.0, 0.5});
  const int kind = depth == 0 ? 13 : choose.below(depth < 3 ? 15 : 13);
  switch (kind) {
    case 0:
      return line("RandomHorizontalFlip", {p});
    case 1:
      return line("RandomVerticalFlip", {p});
    case 2:
      return line("RandomAffine", {p, n(-180, 0), n(0, 180), n(0, 1), n(0, 1), n(0.2, 1), n(1, 3),
                                   n(0.2, 1), n(1, 3), whole(2), n(-40, 0), n(0, 40), n(-9, 0),
                                   n(0, 9), whole(2), whole(3), n(0, 300)});
    case 3:
      return line("RandomThinPlateSpline",
                  {p, n(0, 1), whole(4), 2 + whole(3), whole(2), whole(3), n(0, 300)});
    case 4:
      return line("RandomRoll", {p, n(0, 1), n(0, 1)});
    case 5:
      return line("Resize", {1, 1 + whole(60), whole(2) * whole(60)});
    case 6:
      return line("CenterCrop", {1, 1 + whole(50), 1 + whole(80)});
    case 7:
      return line("RandomResizedCrop",
                  {1, 1 + whole(40), 1 + whole(40), n(0, 1), n(0, 1), n(0.1, 1), n(1, 9)});
    case 8:
      return line("CentralResizedCrop", {1, 1 + whole(40), 1 + whole(40)});
    case 9:
      return line("RandomGamma", {p, n(0, 1), n(1, 3), n(0, 1), n(1, 2)});
    case 10:
      return line("RandomContrast", {p, n(0, 1), n(1, 2)});
    case 11:
      return line("RandomBrightness", {p, n(0, 1), n(1, 2)});
    case 12:
      return line("RandomCutout", {p, whole(2), 1 + whole(3), n(0, 0.5), n(0.5, 1), n(0, 300)});
  }
  const int children = kind == 13 ? choose.below(5) : 2;
  kind == 13 ? line("Compose", {1, double(children)}) : line("OneOf", {p, n(0, 1), n(0, 1)});
  for (int i = 0; i < children; ++i) write_step(choose, out, depth + 1);
}

std::string any_program(Choices& choose) {
  std::ostringstream out;
  out << "Options 0 0 0 " << choose.below(256) << ' ' << choose.below(2) * choose.number(1, 255)
      << " 1";
  if (choose.below(2)) out << " 1 0";
  write_step(choose, out, 0);
  if (choose.below(3) == 1)
    out << "\nNormalize " << choose.below(5) << ' ' << choose.number(0, 1) << ' '
        << choose.number(0, 1);
  if (choose.below(3) == 1) out << "\nLayout " << choose.below(2);
  if (choose.below(4) == 1) {
    out << "\nGridSplit 2 " << choose.below(4) << ' ' << choose.below(2) * 9 << " 11 "
        << choose.below(2) << ' ' << choose.below(2);
  }
  std::string program = out.str();
  while (choose.below(16) == 1)
    program[choose.below(256) * program.size() / 256] =
        choose.among({' ', '\n', '9', '-', 'e', '\0'});
  return program;
}

void move_labels(const Recipe& recipe, const Batch& images, std::vector<double> rows) {
  for (int64_t sample = 0; sample < images.size(); ++sample) {
    for (int columns : {2, 4}) {
      try {
        const MovedRows moved = move_rows(recipe, {}, images, sample, rows, columns);
        check(moved.values.size() == rows.size(), "labels keep their rows");
        check(std::ranges::all_of(moved.values, [](float value) { return std::isfinite(value); }),
              "labels stay finite");
      } catch (const std::invalid_argument&) {
      }
    }
  }
}

}  // namespace

bool fuzz_operators(std::span<const uint8_t> bytes) {
  Choices choose(bytes);
  const int kind = choose.below(6);
  const bool is_mask = kind == 5, guard_after = choose.below(2);
  const GuardedArray input = any_array(choose, DType(choose.below(is_mask ? 13 : 5)), guard_after);
  Trial trial{input, Layout::parse("NTHWC", 5, "image"), {}, guard_after, std::nullopt};

  if (kind == 0) {
    trial.cuda_tolerance = 0;
    trial.apply = [exponent = Argument::constant("gamma", choose.number(0.1, 3, 4)),
                   gain = Argument::constant("gain", choose.number(0, 2, 4)),
                   white = choose.number(1, 255, 4)](const Context& context, const Batch& images) {
      gamma(context, images, exponent, gain, white);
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
      for (const Clip& clip : images.samples) {
        // Intermediates are not the operator's outputs, so the trial's own limit misses them.
        for (const Link& link :
             recipe.draw({}, &clip - images.samples.data(), clip.first.size, {}).links) {
          if (int64_t{link.to.height} * link.to.width > 1 << 16)
            throw std::invalid_argument("too large");
        }
      }
      if (is_mask) return augment_masks(context, recipe, {}, images, images);
      if (context.device.gpu) move_labels(recipe, images, rows);
      augment_images(context, recipe, {}, images);
    };
  }
  return trial.run();
}

}  // namespace augfuse::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  augfuse::testing::fuzz_operators({data, size});
  return 0;
}
