// The operations from which policies pick. Neighbouring warps sample the image once.
#pragma once

#include <cmath>
#include <numeric>

#include "recipe/steps/adjustments.h"
#include "recipe/steps/shares.h"
#include "recipe/steps/warping.h"

namespace augfuse {

inline constexpr int kMostOperations = 64, kMostChains = 16;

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
  kInvert,
  kSolarizeAdd,  // this and the next are only timm's
  kBlur,
};

class Operations {
 public:
  // Without a fill, it is that share of the way from black to white.
  Operations(Fields& fields, double default_fill)
      : interpolations_(fields["interpolation"], read_warp_interpolation) {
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

  // AugMix (Hendrycks et al., 2020): a blend of the image and `width` chains of `depth` operations,
  // or of one to three. draw_one(draw, operations) draws and applies one.
  Step mixture(int width, int depth, double alpha,
               std::function<void(Draw&, const Operations&)> draw_one) const {
    Operations on_branches = *this;
    on_branches.is_on_branches_ = true;
    Step mixing = step([=](Draw& draw) {
      double total = draw.note("own_share", symmetric_beta(draw.random, alpha));
      std::vector<double> shares(width);
      for (double& share : shares) share = log_of_gamma(draw.random, alpha);
      const double largest = std::ranges::max(shares);
      for (double& share : shares) share = std::exp(share - largest);
      const double scale = (1 - total) / std::reduce(shares.begin(), shares.end());
      draw.add(Change::kFork);
      for (const double share : shares) {
        const int length = depth > 0 ? depth : draw.random.integer(1, 3);
        draw.note_row("chains", {share * scale, double(length)});
        draw.add(Change::kBranch);
        for (int i = 0; i < length; ++i) draw_one(draw, on_branches);
        total += share * scale;
        draw.add(Join{total > 0 ? float(share * scale / total) : 0});
      }
    });
    mixing.refuses_labels = true;
    return mixing;
  }

  // `amount` is a slope, pixels, degrees against the clock, a factor, bits, a share of white or
  // a sigma.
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
      case kBlur:
        return blur(draw, int(4 * amount) + 1, int(4 * amount) + 1, amount);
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
    if (!is_whole_shift) map.interpolation = interpolations_.pick(draw.random);
    map.cubic_slope = -1;  // as Pillow warps
    map.set_fill(draw.values_of(fill_));
    if (grey_share_) map.fill = float(draw.levels().black + *grey_share_ * draw.levels().range());
    is_on_branches_ ? draw.add(ImageMap{std::move(map)}) : draw.add(std::move(map));
  }

  Choices<Interpolation> interpolations_;
  Fill fill_;
  std::optional<double> grey_share_;
  ChannelRule rule_;
  bool is_on_branches_ = false;
};

}  // namespace augfuse
