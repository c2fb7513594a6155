// The arguments of each step are in the order that its class in python/augfuse/transforms gives.
#include "ops/recipe/steps.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"
#include "ops/gamma/gamma.h"

namespace augfuse {
namespace {

constexpr int kMaxCutouts = 1024;
constexpr int kCropAttempts = 10;

double radians(double degrees) { return degrees * (std::numbers::pi / 180); }

int nearest_even(double value) {
  return static_cast<int>(std::nearbyint(clamp_or_low(value, 0, 2 * kMaxSide)));
}

Border border_at(const Step& step, int argument) {
  return static_cast<Border>(step.integer(argument, 0, static_cast<int>(Border::kReflect)));
}

void add_warp(Chain& chain, Warp warp, Border border, double fill, bool nearest, Size size) {
  warp.stage.frame = chain.size;
  warp.stage.border = border;
  warp.stage.fill = static_cast<float>(fill);
  chain.add(Warping{std::move(warp), nearest, size});
}

Warp shift_by(int x, int y) { return {{.affine = {1, 0, double(-x), 0, 1, double(-y)}}, {}}; }

void horizontal_flip(Draw& draw) {
  draw.chain.add(Window{{draw.chain.size.width - 1, -1}, {}, draw.chain.size});
}

void vertical_flip(Draw& draw) {
  draw.chain.add(Window{{}, {draw.chain.size.height - 1, -1}, draw.chain.size});
}

void affine(Draw& draw) {
  const Step& step = draw.step;
  const Size size = draw.chain.size;
  const double angle = radians(draw.from_range("angle", 0));
  const double dx = draw.note("translate_x", size.width * draw.random.uniform(-step[2], step[2]));
  const double dy = draw.note("translate_y", size.height * draw.random.uniform(-step[3], step[3]));
  const double scale_x = draw.from_range("scale_x", 4);
  const double scale_y = step[8] ? draw.note("scale_y", scale_x) : draw.from_range("scale_y", 6);
  const double shear_x = std::tan(radians(draw.from_range("shear_x", 9)));
  const double shear_y = std::tan(radians(draw.from_range("shear_y", 11)));

  const double cos = std::cos(angle), sin = std::sin(angle);
  const double x = (size.width - 1) / 2.0, y = (size.height - 1) / 2.0;
  const Affine<double> forward = Affine<double>{cos, -sin, x + dx, sin, cos, y + dy}
                                     .after({scale_x, 0, 0, 0, scale_y, 0})
                                     .after({1, 0, 0, -shear_y, 1, 0})
                                     .after({1, -shear_x, 0, 0, 1, 0})
                                     .after({1, 0, -x, 0, 1, -y});
  add_warp(draw.chain, {{.affine = forward.inverse()}, {}}, border_at(step, 14), step[15],
           step[13] != 0, size);
}

// The corners and centre, or a lattice of rows x cols.
void prepare_spline(Step& step) {
  const int rows = step.integer(1, 0, kMaxControlPoints),
            cols = step.integer(2, 0, kMaxControlPoints);
  require(rows * cols <= kMaxControlPoints && (rows == 0 || std::min(rows, cols) >= 2),
          "RandomThinPlateSpline: grid must be at least 2x2 and have at most ", kMaxControlPoints,
          " points");
  if (rows == 0) step.landmarks = {{-1, -1}, {-1, 1}, {1, -1}, {1, 1}, {0, 0}};
  for (int i = 0; i < rows * cols; ++i) {
    step.landmarks.push_back(
        {2.0 * (i % cols) / (cols - 1) - 1, 2.0 * (i / cols) / (rows - 1) - 1});
  }
  step.system = std::make_shared<SplineSystem>(step.landmarks, 0);
}

void thin_plate_spline(Draw& draw) {
  const Step& step = draw.step;
  // Closer landmarks move less, so that the warp does not fold.
  const auto reach = [&](double points) { return step[0] * 2 / std::max(points - 1, 2.0); };
  const Affine<double> to_normalized = pixels_to_normalized(draw.chain.size);
  const Affine<double> to_pixels = to_normalized.inverse();
  std::vector<Point> src;
  for (Point dst : step.landmarks) {
    const double x = draw.note("dst", dst.x) + reach(step[2]) * draw.random.uniform(-1, 1);
    const double y = draw.note("dst", dst.y) + reach(step[1]) * draw.random.uniform(-1, 1);
    src.push_back(to_pixels({draw.note("src", x), draw.note("src", y)}));
  }
  if (step[0] == 0) return;
  add_warp(draw.chain, step.system->fit(src, to_normalized, draw.chain.size), border_at(step, 4),
           step[5], step[3] != 0, draw.chain.size);
}

void roll(Draw& draw) {
  const Size size = draw.chain.size;
  const auto shift = [&](const char* name, double share, int extent) {
    const int most = static_cast<int>(clamp_or_low(share, 0, 1) * extent);
    // From half the side up, the two directions overlap; each distinct shift gets one chance.
    const int pixels = 2 * most >= extent ? draw.random.integer(-(extent - 1) / 2, extent / 2)
                                          : draw.random.integer(-most, most);
    return (static_cast<int>(draw.note(name, pixels)) + extent) % extent;
  };
  const int x = shift("shift_x", draw.step[0], size.width);
  const int y = shift("shift_y", draw.step[1], size.height);
  add_warp(draw.chain, shift_by(x, y), Border::kWrap, 0, true, size);
}

Size fixed_size(const Step& step, Size) {
  return {step.integer(0, 1, kMaxSide), step.integer(1, 1, kMaxSide)};
}

// A width of 0 makes the first argument the shorter side.
Size resized_size(const Step& step, Size input) {
  if (step[1] != 0) return fixed_size(step, input);
  const int shorter = step.integer(0, 1, kMaxSide);
  const auto scaled = [&](int64_t side) {
    return static_cast<int>(
        std::min<int64_t>(shorter * side / std::min(input.height, input.width), INT32_MAX));
  };
  return {scaled(input.height), scaled(input.width)};
}

void resize(Draw& draw) {
  const Size size = resized_size(draw.step, draw.chain.size);
  require(std::max(size.height, size.width) <= kMaxSide, "Resize would make ", draw.chain.size,
          " into ", size, ", past the limit of ", kMaxSide, " pixels a side");
  draw.chain.add(Resize{size, draw.opens_recipe});
}

// A side shorter than the crop is padded with zeros.
void center_crop(Draw& draw) {
  const Size from = draw.chain.size, size = fixed_size(draw.step, from);
  const auto start = [](int extent, int kept) {
    return kept <= extent ? nearest_even((extent - kept) / 2.0) : -((kept - extent) / 2);
  };
  const int left = start(from.width, size.width), top = start(from.height, size.height);
  if (size.width <= from.width && size.height <= from.height) {
    return draw.chain.add(Window{{left}, {top}, size});
  }
  add_warp(draw.chain, shift_by(-left, -top), Border::kConstant, 0, true, size);
}

// The largest central crop whose width over height lies in [narrowest, widest].
Window central_crop(Size from, double narrowest, double widest) {
  Size size = from;
  if (from.width < narrowest * from.height) {
    size.height = std::clamp(nearest_even(from.width / narrowest), 1, from.height);
  } else if (from.width > widest * from.height) {
    size.width = std::clamp(nearest_even(from.height * widest), 1, from.width);
  }
  return {{(from.width - size.width) / 2}, {(from.height - size.height) / 2}, size};
}

void crop_and_resize(Draw& draw, const Window& crop) {
  draw.note("left", crop.x.first);
  draw.note("top", crop.y.first);
  draw.note("width", crop.size.width);
  draw.note("height", crop.size.height);
  draw.chain.add(crop);
  draw.chain.add(Resize{fixed_size(draw.step, crop.size), draw.opens_recipe});
}

void random_resized_crop(Draw& draw) {
  const Step& step = draw.step;
  const Size from = draw.chain.size;
  for (int attempt = 0; attempt < kCropAttempts; ++attempt) {
    const double area = draw.random.uniform(step[2], step[3]) * from.height * from.width;
    const double ratio = std::exp(draw.random.uniform(std::log(step[4]), std::log(step[5])));
    const Size size{nearest_even(std::sqrt(area / ratio)), nearest_even(std::sqrt(area * ratio))};
    if (size.height < 1 || size.height > from.height || size.width < 1 || size.width > from.width) {
      continue;
    }
    const int left = draw.random.integer(0, from.width - size.width);
    const int top = draw.random.integer(0, from.height - size.height);
    return crop_and_resize(draw, {{left}, {top}, size});
  }
  crop_and_resize(draw, central_crop(from, step[4], step[5]));
}

// What RandomResizedCrop becomes in evaluation.
void central_resized_crop(Draw& draw) {
  const double ratio = draw.step[1] / draw.step[0];
  crop_and_resize(draw, central_crop(draw.chain.size, ratio, ratio));
}

void random_gamma(Draw& draw) {
  const double gamma = draw.from_range("gamma", 0), gain = draw.from_range("gain", 2);
  draw.chain.add(gamma_tone(gamma, gain, draw.white));
}

void contrast(Draw& draw) {
  const float factor = static_cast<float>(draw.from_range("contrast", 0));
  draw.chain.add(Tone{.kind = Tone::kLine, .line = {factor, 0, draw.white}});
}

void brightness(Draw& draw) {
  const float offset = static_cast<float>((draw.from_range("brightness", 0) - 1) * draw.white);
  draw.chain.add(Tone{.kind = Tone::kLine, .line = {1, offset, draw.white}});
}

void cutout(Draw& draw) {
  const Step& step = draw.step;
  const auto place = [&](int extent) {
    const int length =
        std::clamp(nearest_even(extent * draw.random.uniform(step[2], step[3])), 1, extent);
    const int start = draw.random.integer(0, extent - length);
    return std::pair(start, start + length);
  };
  const int fewest = step.integer(0, 0, kMaxCutouts);
  for (int left = draw.random.integer(fewest, step.integer(1, fewest, kMaxCutouts)); left > 0;
       --left) {
    const auto [x0, x1] = place(draw.chain.size.width);
    const auto [y0, y1] = place(draw.chain.size.height);
    for (int edge : {x0, y0, x1, y1}) draw.note("blocks", edge);
    draw.chain.add(Tone{.kind = Tone::kCutout, .cutout = {{x0, y0, x1, y1}, float(step[4])}});
  }
}

constexpr StepKind kKinds[] = {
    {"RandomHorizontalFlip", 0, horizontal_flip},
    {"RandomVerticalFlip", 0, vertical_flip},
    {"RandomAffine", 16, affine},
    {"RandomThinPlateSpline", 6, thin_plate_spline, false, nullptr, prepare_spline},
    {"RandomRoll", 2, roll},
    {"Resize", 2, resize, false, resized_size},
    {"CenterCrop", 2, center_crop, false, fixed_size},
    {"RandomResizedCrop", 6, random_resized_crop, false, fixed_size},
    {"CentralResizedCrop", 2, central_resized_crop, false, fixed_size},
    {"RandomGamma", 4, random_gamma, true},
    {"RandomContrast", 2, contrast, true},
    {"RandomBrightness", 2, brightness, true},
    {"RandomCutout", 5, cutout},
};

}  // namespace

double Draw::note(const char* name, double value) {
  if (is_recorded) chain.records.back().values[name].push_back(value);
  return value;
}

double Draw::from_range(const char* name, int index) {
  return note(name, random.uniform(step[index], step[index + 1]));
}

int Step::integer(int argument, int low, int high) const {
  const double value = arguments[argument];
  require(value >= low && value <= high && value == std::floor(value), "step ", index,
          " of the recipe needs a whole number from ", low, " to ", high, ", but has ", value);
  return static_cast<int>(value);
}

const StepKind& step_kind(std::string_view name) {
  const auto kind = std::ranges::find(kKinds, name, &StepKind::name);
  require(kind != std::end(kKinds), "the recipe has an unknown step, \"", name, "\"");
  return *kind;
}

}  // namespace augfuse
