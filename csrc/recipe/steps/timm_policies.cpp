// timm's policies.
#include "recipe/steps/operations.h"

namespace augfuse {
namespace {

constexpr double kStrongest = 1000, kGrey = 128.0 / 255;

// How timm varies a magnitude.
struct Magnitudes {
  double deviation, most;

  explicit Magnitudes(Fields& fields)
      : deviation(fields["magnitude_std"].number({0})),
        most(fields["magnitude_max"].number({kTiny, kStrongest})) {}

  double strength_near(double magnitude, RandomStream& random) const {
    constexpr double kUniformFrom = 100;
    const double drawn = deviation > kUniformFrom ? random.uniform(0, magnitude)
                                                  : magnitude + deviation * random.normal();
    return std::clamp(drawn, 0.0, most) / 10;
  }
};

// `strength` is timm's magnitude over 10.
double timms_amount(Draw& draw, Operation operation, double strength, bool increases,
                    double share_of_side = 0.45) {
  const double signed_strength = draw.random.next() < 0.5 ? -strength : strength;
  const int bits = int(4 * strength), level = std::min(int(256 * strength), 256);
  switch (operation) {
    case kShearX:
    case kShearY:
      return 0.3 * signed_strength;
    case kTranslateX:
      return share_of_side * signed_strength * draw.size().width;
    case kTranslateY:
      return share_of_side * signed_strength * draw.size().height;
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
  const int count = int(fields["num_ops"].integer(0, kMostOperations));
  const double magnitude = fields["magnitude"].number({0, kStrongest});
  const Magnitudes magnitudes(fields);
  const double chance = fields["operation_p"].number({0, 1});
  const bool increases = fields["increasing"].flag();
  const Operations operations(fields, kGrey);
  return operations.step([=](Draw& draw) {
    for (int i = 0; i < count; ++i) {
      const auto operation = Operation(draw.random.integer(kShearX, kSolarizeAdd));
      if (draw.random.next() >= chance) continue;
      const double strength = magnitudes.strength_near(magnitude, draw.random);
      operations.apply(draw, operation, timms_amount(draw, operation, strength, increases));
    }
  });
}

// One of timm's named operations, with its probability and magnitude.
struct Entry {
  enum Scale { kPlain, kIncreasing, kInPixels, kFromFourBits, kLess, kBounded, kRandom } scale;
  Operation operation;
  double chance, magnitude;

  Entry(const Field& name, double chance, double magnitude) : chance(chance), magnitude(magnitude) {
    constexpr std::pair<Operation, Scale> kMeanings[] = {{kAutoContrast, kPlain},
                                                         {kEqualize, kPlain},
                                                         {kInvert, kPlain},
                                                         {kRotate, kPlain},
                                                         {kPosterize, kPlain},
                                                         {kPosterize, kIncreasing},
                                                         {kPosterize, kFromFourBits},
                                                         {kSolarize, kPlain},
                                                         {kSolarize, kIncreasing},
                                                         {kSolarizeAdd, kPlain},
                                                         {kColor, kPlain},
                                                         {kColor, kIncreasing},
                                                         {kContrast, kPlain},
                                                         {kContrast, kIncreasing},
                                                         {kBrightness, kPlain},
                                                         {kBrightness, kIncreasing},
                                                         {kSharpness, kPlain},
                                                         {kSharpness, kIncreasing},
                                                         {kShearX, kPlain},
                                                         {kShearY, kPlain},
                                                         {kTranslateX, kInPixels},
                                                         {kTranslateY, kInPixels},
                                                         {kTranslateX, kPlain},
                                                         {kTranslateY, kPlain},
                                                         {kColor, kLess},
                                                         {kBlur, kBounded},
                                                         {kBlur, kRandom}};
    std::tie(operation, scale) = kMeanings[name.choice({"AutoContrast",
                                                        "Equalize",
                                                        "Invert",
                                                        "Rotate",
                                                        "Posterize",
                                                        "PosterizeIncreasing",
                                                        "PosterizeOriginal",
                                                        "Solarize",
                                                        "SolarizeIncreasing",
                                                        "SolarizeAdd",
                                                        "Color",
                                                        "ColorIncreasing",
                                                        "Contrast",
                                                        "ContrastIncreasing",
                                                        "Brightness",
                                                        "BrightnessIncreasing",
                                                        "Sharpness",
                                                        "SharpnessIncreasing",
                                                        "ShearX",
                                                        "ShearY",
                                                        "TranslateX",
                                                        "TranslateY",
                                                        "TranslateXRel",
                                                        "TranslateYRel",
                                                        "Desaturate",
                                                        "GaussianBlur",
                                                        "GaussianBlurRand"})];
  }

  double amount(Draw& draw, double strength, double pixels, double share_of_side) const {
    const double up_to_one = std::min(strength, 1.0);
    switch (scale) {
      case kInPixels:
        return (draw.random.next() < 0.5 ? -strength : strength) * pixels;
      case kFromFourBits:
        return std::min(4 + int(4 * strength), 8);
      case kLess:
        return (1 - up_to_one) / 2;
      case kBounded:
        return 0.1 + 1.9 * up_to_one;
      case kRandom:
        return std::max(draw.random.uniform(0.1, 2 * up_to_one), 0.01);
      default:
        return timms_amount(draw, operation, strength, scale == kIncreasing, share_of_side);
    }
  }
};

// Operations in turn, for a `OneOf` or `SomeOf` to pick; or with a width, those that an AugMix
// picks from.
AF_STEP(TimmOperations) {
  const Field names = fields["names"], given_chances = fields["probabilities"],
              width = fields["mixture_width"];
  const std::vector<double> chances = given_chances.numbers({0, 1}),
                            levels = fields["magnitudes"].numbers({0, kStrongest});
  if (std::ssize(chances) != names.count() || chances.size() != levels.size()) {
    given_chances.refuse("as many as the names and the magnitudes");
  }
  std::vector<Entry> entries;
  for (int i = 0; i < names.count(); ++i)
    entries.emplace_back(names.item(i), chances[i], levels[i]);
  const Magnitudes magnitudes(fields);
  const double pixels = fields["translate_const"].number({0, kMaxSide}),
               share = fields["translate_pct"].number({0, 1});
  const int depth = int(fields["chain_depth"].integer(-1, kMostChains));
  const double alpha = fields["alpha"].number({kTiny, 1e6});
  const Operations plain(fields, kGrey);

  const auto apply = [=](Draw& draw, const Operations& operations, const Entry& entry) {
    if (draw.random.next() >= entry.chance) return;
    const double strength = magnitudes.strength_near(entry.magnitude, draw.random);
    operations.apply(draw, entry.operation, entry.amount(draw, strength, pixels, share));
  };
  if (!width.is_given()) {
    return plain.step([=](Draw& draw) {
      for (const Entry& entry : entries) apply(draw, plain, entry);
    });
  }
  return plain.mixture(int(width.integer(1, kMostChains)), depth, alpha,
                       [=](Draw& draw, const Operations& operations) {
                         apply(draw, operations,
                               entries[draw.random.integer(0, int(entries.size()) - 1)]);
                       });
}

}  // namespace
}  // namespace augfuse
