#include "recipe/steps/output.h"

#include <algorithm>

#include "core/error.h"

namespace augfuse {
namespace {

Normalize read_normalize(Fields& fields) {
  constexpr const char* kAdvice = " (divide values on the 0 to 255 scale by 255)";
  const Field std = fields["std"];
  fields["inplace"].flag();  // a recipe never changes its input
  Normalize normalize;
  normalize.means = fields["mean"].numbers({0, 1, kAdvice});
  normalize.deviations = std.numbers({kTiny, 1, kAdvice});
  const size_t count = std::max(normalize.means.size(), normalize.deviations.size());
  for (std::vector<double>* values : {&normalize.means, &normalize.deviations}) {
    if (values->size() == 1) values->resize(count, double{values->front()});
    if (values->size() != count) std.refuse("one number or as long as mean");
  }
  if (const Field white = fields["max_pixel_value"]; white.is_given())
    normalize.white = float(white.number({kTiny}));
  constexpr DType kTypes[] = {DType::kUInt8,   DType::kUInt16,   DType::kInt16,
                              DType::kFloat16, DType::kBFloat16, DType::kFloat32};
  normalize.type = kTypes[fields["dtype"].choice(
      {"uint8", "uint16", "int16", "float16", "bfloat16", "float32"})];
  return normalize;
}

Grid read_grid(Fields& fields) {
  const int rows = int(fields["rows"].integer(1, kMaxTiles));
  const int cols = int(fields["cols"].integer(1, kMaxTiles / rows));
  const Field size = fields["size"];
  return {rows, cols, size.is_given() ? std::optional(size.size()) : std::nullopt,
          fields["include_whole"].flag(), fields["stack"].flag()};
}

}  // namespace

bool Normalize::trusts_levels() const {
  return !white && (std::ranges::count(means, 0) < std::ssize(means) ||
                    std::ranges::count(deviations, 1) < std::ssize(deviations));
}

void Normalize::add_to(Pass& pass, Levels levels) const {
  if (white) levels = {0, *white};
  const double top = info(type).is_float ? 1 : info(type).highest;
  const auto scale = [&](size_t channel) {
    const double slope = top / (levels.range() * deviations[channel]);
    return Scale{float(slope),
                 float(-top * means[channel] / deviations[channel] - slope * levels.black)};
  };
  if (means.size() == 1) return pass.operations.push_back(scale(0));
  pass.operations.push_back(ScaleByChannel{static_cast<int>(pass.table.size())});
  for (size_t channel = 0; channel < means.size(); ++channel) {
    const auto [slope, offset] = scale(channel);
    pass.table.insert(pass.table.end(), {slope, offset});
  }
}

bool OutputSteps::read(Fields& fields) {
  const bool is_normalize = fields.step == "Normalize", is_grid = fields.step == "GridSplit";
  if (fields.step == "AsTensor") {
    channels_first = gives_tensors = true;
    return true;
  }
  if (!is_normalize && !is_grid && fields.step != "Layout") return false;
  require(!(is_normalize && normalize) && !(is_grid && grid),
          "Compose: a recipe has at most one Normalize and one GridSplit");
  if (is_grid) {
    grid = read_grid(fields);
    return true;
  }
  if (is_normalize) normalize = read_normalize(fields);
  if (const Field layout = fields["layout"]; layout.is_given()) {
    channels_first = layout.choice({"HWC", "CHW"}) == 1;
  }
  return true;
}

}  // namespace augfuse
