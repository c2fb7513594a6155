// torchvision's policies.
#include "recipe/steps/operations.h"

namespace augfuse {
namespace {

constexpr int kMostStrengths = 1 << 20;

// The strongest of each of torchvision's operations.
struct Strongest {
  double shear, degrees, change;
  int bits_dropped;
  double pixels, share_of_side;  // a translation is one or the other
  int bits = 8;
};

// `strength` runs from 0 to 1.
void apply_torchvisions(Draw& draw, const Operations& operations, Operation operation,
                        const Strongest& most, double strength) {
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
  if (operation == kPosterize) amount = std::nearbyint(most.bits - strength * most.bits_dropped);
  if (operation == kSolarize) amount = 1 - strength;
  operations.apply(draw, operation, amount);
}

Operation any_operation(Draw& draw) { return Operation(draw.random.integer(kIdentity, kEqualize)); }

constexpr Strongest kOfAutoAugment{0.3, 30, 0.9, 4, 0, 150.0 / 331};

AF_STEP(RandAugment) {
  const int count = int(fields["num_ops"].integer(0, kMostOperations));
  const int bins = int(fields["num_magnitude_bins"].integer(2, kMostStrengths));
  const double strength = double(fields["magnitude"].integer(0, bins - 1)) / (bins - 1);
  const Operations operations(fields, 0);
  return operations.step([=](Draw& draw) {
    for (int i = 0; i < count; ++i) {
      apply_torchvisions(draw, operations, any_operation(draw), kOfAutoAugment, strength);
    }
  });
}

AF_STEP(TrivialAugmentWide) {
  const int bins = int(fields["num_magnitude_bins"].integer(2, kMostStrengths));
  const Operations operations(fields, 0);
  return operations.step([=](Draw& draw) {
    const double strength = double(draw.random.integer(0, bins - 1)) / (bins - 1);
    apply_torchvisions(draw, operations, any_operation(draw), {0.99, 135, 0.99, 6, 32, 0},
                       strength);
  });
}

// Its table has an operation, a probability and a magnitude for both halves of each sub-policy.
AF_STEP(AutoAugment) {
  const Field field = fields["table"];
  const std::vector<double> table = field.numbers({0, kInvert});
  if (table.size() % 6) field.refuse("six numbers for each sub-policy");
  const Operations operations(fields, 0);
  return operations.step([=](Draw& draw) {
    const double* row = &table[6 * draw.random.integer(0, int(table.size()) / 6 - 1)];
    for (const double* half : {row, row + 3}) {
      if (draw.random.next() >= half[1]) continue;
      apply_torchvisions(draw, operations, Operation(int(half[0])), kOfAutoAugment,
                         std::min(half[2] / 9, 1.0));
    }
  });
}

AF_STEP(AugMix) {
  const int severity = int(fields["severity"].integer(1, 10));
  const int width = int(fields["mixture_width"].integer(1, kMostChains));
  const int depth = int(fields["chain_depth"].integer(-1, kMostChains));
  const double alpha = fields["alpha"].number({kTiny, 1e6});
  std::vector<Operation> offered{kShearX,    kShearY,   kTranslateX,   kTranslateY, kRotate,
                                 kPosterize, kSolarize, kAutoContrast, kEqualize};
  if (fields["all_ops"].flag())
    offered.insert(offered.end(), {kBrightness, kColor, kContrast, kSharpness});
  return Operations(fields, 0).mixture(
      width, depth, alpha, [=](Draw& draw, const Operations& operations) {
        const Operation operation = offered[draw.random.integer(0, int(offered.size()) - 1)];
        const double strength = draw.random.integer(0, severity - 1) / 9.0;
        apply_torchvisions(draw, operations, operation, {0.3, 30, 0.9, 4, 0, 1.0 / 3, 4}, strength);
      });
}

}  // namespace
}  // namespace augfuse
