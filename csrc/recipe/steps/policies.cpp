// Steps that pick their operations from a fixed set. Neighbouring warps sample the image once.
#include <algorithm>
#include <cmath>

#include "recipe/steps/adjustments.h"
#include "recipe/steps/warping.h"

namespace augfuse {
namespace {

// `augfuse.transforms.policies.OPERATIONS` names them in this order.
enum Operation {
  kIdentity,
  kShearX,
  kShearY,
  kTranslateX,
  kTranslateY,
  kRotate,
  kBrightness,
  kColor,
  kContrast,
  kSharpness,
  kPosterize,
  kSolarize,
  kAutoContrast,
  kEqualize,
  kInvert,  // this and the next are only timm's
  kSolarizeAdd,
};

class Operations {
 public:
  // Without a fill, it is that share of the way from black to white.
  Operations(Fields& fields, double default_fill)
      : interpolation_(read_warp_interpolation(fields["interpolation"])) {
    const Field fill = fields["fill"];
    fill_ = Fill(fill);
    if (!fill.is_given() && default_fill) grey_share_ = default_fill;
    rule_ = [colour = grey_or_rgb(fields), fits = fill_.rule](int channels) {
      return colour(fits ? fits(channels) : channels);
    };
  }

  Step step(std::function<void(Draw&)> draw) const {
    const auto draw_in_own_type = [=](Draw& each) {
      each.add(Change::kKeepIntegers);
      draw(each);
    };
    return Step{Does::kMoveAndAdjust, draw_in_own_type}.with(rule_);
  }

  // `amount` is a slope, pixels, degrees against the clock, a factor, bits or a share of white.
  void apply(Draw& draw, Operation operation, double amount) const {
    draw.note_row("operations", {double(operation), amount});
    const auto [black, white] = draw.levels();
    switch (operation) {
      case kIdentity:
        return;
      case kShearX:
        return warp(draw, {1, amount, amount / 2, 0, 1, 0});
      case kShearY:
        return warp(draw, {1, 0, 0, amount, 1, amount / 2});
      case kTranslateX:
        return warp(draw, {1, 0, -amount, 0, 1, 0});
      case kTranslateY:
        return warp(draw, {1, 0, 0, 0, 1, -amount});
      case kRotate:
        return warp(draw, rotation(draw.size(), radians(amount)));
      case kBrightness:
        return adjust_brightness(draw, amount);
      case kColor:
        return adjust_saturation(draw, amount);
      case kContrast:
        return adjust_contrast(draw, amount);
      case kSharpness:
        return adjust_sharpness(draw, amount);
      case kPosterize:
        return posterize(draw, int(amount));
      case kSolarize:
        return solarize(draw, black + amount * (white - black));
      case kAutoContrast:
        return autocontrast(draw);
      case kEqualize:
        return equalize(draw);
      case kInvert:
        return invert(draw);
      case kSolarizeAdd:
        return lift_below(draw, black + 128.0 / 255 * (white - black), amount * (white - black));
    }
  }

 private:
  static Affine<double> rotation(Size size, double angle) {
    const double cos = std::cos(angle), sin = std::sin(angle);
    const double x = (size.width - 1) / 2.0, y = (size.height - 1) / 2.0;
    return Affine<double>{cos, -sin, x, sin, cos, y}.after({1, 0, -x, 0, 1, -y});
  }

  void warp(Draw& draw, const Affine<double>& to_input) const {
    const Size size = draw.size();
    const auto [xx, xy, x0, yx, yy, y0] = to_input;
    const bool is_whole_shift =
        xx == 1 && xy == 0 && yx == 0 && x0 == std::trunc(x0) && y0 == std::trunc(y0);
    if (is_whole_shift && x0 == 0 && y0 == 0) return;
    Map map = is_whole_shift ? Map::of_shift(size, size, int(-x0), int(-y0), Border::kConstant)
                             : Map::of_affine(size, size, to_input);
    if (!is_whole_shift) map.interpolation = interpolation_;
    map.set_fill(draw.values_of(fill_));
    if (grey_share_) map.fill = float(draw.levels().black + *grey_share_ * draw.levels().range());
    draw.add(std::move(map));
  }

  Interpolation interpolation_;
  Fill fill_;
  std::optional<double> grey_share_;
  ChannelRule rule_;
};

constexpr int kMostOperations = 64, kMostBins = 1 << 20;

// The strongest of each of torchvision's operations.
struct Strongest {
  double shear, degrees, change;
  int bits_dropped;
  double pixels, share_of_side;  // a translation is one or the other
};

// `strength` runs from 0 to 1.
void draw_torchvisions(Draw& draw, const Operations& operations, const Strongest& most,
                       double strength) {
  const auto operation = Operation(draw.random.integer(kIdentity, kEqualize));
  const double signed_strength = draw.random.next() < 0.5 ? -strength : strength;
  const auto shift = [&](int side) {
    return std::trunc(signed_strength * (most.pixels + most.share_of_side * side));
  };
  double amount = 0;
  if (operation == kShearX || operation == kShearY) amount = signed_strength * most.shear;
  if (operation == kTranslateX) amount = shift(draw.size().width);
  if (operation == kTranslateY) amount = shift(draw.size().height);
  if (operation == kRotate) amount = signed_strength * most.degrees;
  if (operation >= kBrightness && operation <= kSharpness)
    amount = 1 + signed_strength * most.change;
  if (operation == kPosterize) amount = std::nearbyint(8 - strength * most.bits_dropped);
  if (operation == kSolarize) amount = 1 - strength;
  operations.apply(draw, operation, amount);
}

AF_STEP(RandAugment) {
  const int count = int(fields["num_ops"].integer(0, kMostOperations));
  const int bins = int(fields["num_magnitude_bins"].integer(2, kMostBins));
  const double strength = double(fields["magnitude"].integer(0, bins - 1)) / (bins - 1);
  const Operations operations(fields, 0);
  return operations.step([=](Draw& draw) {
    for (int i = 0; i < count; ++i) {
      draw_torchvisions(draw, operations, {0.3, 30, 0.9, 4, 0, 150.0 / 331}, strength);
    }
  });
}

AF_STEP(TrivialAugmentWide) {
  const int bins = int(fields["num_magnitude_bins"].integer(2, kMostBins));
  const Operations operations(fields, 0);
  return operations.step([=](Draw& draw) {
    const double strength = double(draw.random.integer(0, bins - 1)) / (bins - 1);
    draw_torchvisions(draw, operations, {0.99, 135, 0.99, 6, 32, 0}, strength);
  });
}

// `strength` is timm's magnitude over 10.
double timms_amount(Draw& draw, Operation operation, double strength, bool increases) {
  const double signed_strength = draw.random.next() < 0.5 ? -strength : strength;
  const int bits = int(4 * strength), level = std::min(int(256 * strength), 256);
  switch (operation) {
    case kShearX:
    case kShearY:
      return 0.3 * signed_strength;
    case kTranslateX:
      return 0.45 * signed_strength * draw.size().width;
    case kTranslateY:
      return 0.45 * signed_strength * draw.size().height;
    case kRotate:
      return 30 * signed_strength;
    case kBrightness:
    case kColor:
    case kContrast:
    case kSharpness:
      return increases ? std::max(1 + 0.9 * signed_strength, 0.1) : 0.1 + 1.8 * strength;
    case kPosterize:
      return std::clamp(increases ? 4 - bits : bits, 0, 8);
    case kSolarize:
      return (increases ? 256 - level : level) / 255.0;
    case kSolarizeAdd:
      return std::min(int(110 * strength), 128) / 255.0;
    default:
      return 0;
  }
}

AF_STEP(TimmRandAugment) {
  constexpr double kStrongest = 1000, kUniformFrom = 100;
  const int count = int(fields["num_ops"].integer(0, kMostOperations));
  const double magnitude = fields["magnitude"].number({0, kStrongest});
  const double deviation = fields["magnitude_std"].number({0});
  const double most = fields["magnitude_max"].number({kTiny, kStrongest});
  const double chance = fields["operation_p"].number({0, 1});
  const bool increases = fields["increasing"].flag();
  const Operations operations(fields, 128.0 / 255);
  return operations.step([=](Draw& draw) {
    for (int i = 0; i < count; ++i) {
      const auto operation = Operation(draw.random.integer(kShearX, kSolarizeAdd));
      if (draw.random.next() >= chance) continue;
      const double drawn = deviation > kUniformFrom ? draw.random.uniform(0, magnitude)
                                                    : magnitude + deviation * draw.random.normal();
      const double strength = std::clamp(drawn, 0.0, most) / 10;
      operations.apply(draw, operation, timms_amount(draw, operation, strength, increases));
    }
  });
}

}  // namespace
}  // namespace augfuse
