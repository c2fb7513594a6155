// Steps that blur or sharpen.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "recipe/steps/adjustments.h"

namespace augfuse {
namespace {

constexpr int kMostTaps = 1023;
constexpr double kNegligible = 1e-7, kNegligibleInBytes = 1e-4;

// From the centre outwards. Outer taps that add up to less than `negligible` are left out.
std::vector<float> gaussian(int radius, double sigma, double negligible) {
  std::vector<double> weights;
  for (int i = 0; i <= radius; ++i) weights.push_back(std::exp(-0.5 * (i / sigma) * (i / sigma)));
  double total = 2 * std::accumulate(weights.begin(), weights.end(), 0.0) - 1, dropped = 0;
  for (; weights.size() > 1 && dropped + 2 * weights.back() < negligible * total;
       weights.pop_back()) {
    dropped += 2 * weights.back();
  }
  std::vector<float> shares;
  for (double weight : weights) shares.push_back(float(weight / (total - dropped)));
  return shares;
}

AF_STEP(GaussianBlur) {
  const Field kernel = fields["kernel_size"];
  const auto [across, down] = kernel.size();
  if (across % 2 == 0 || down % 2 == 0 || std::max(across, down) > kMostTaps) {
    kernel.refuse("odd, and at most " + std::to_string(kMostTaps));
  }
  const Interval sigmas = fields["sigma"].interval({kTiny});
  const auto draw_blur = [radius_x = across / 2, radius_y = down / 2, sigmas](Draw& draw) {
    const double sigma = draw.uniform("sigma", sigmas);
    // Whether it blurs at all must not depend on the type, which a decoder's region cannot know.
    if (gaussian(std::max(radius_x, radius_y), sigma, kNegligible).size() == 1) return;
    const double negligible = draw.type() == DType::kUInt8 ? kNegligibleInBytes : kNegligible;
    const auto x = gaussian(radius_x, sigma, negligible), y = gaussian(radius_y, sigma, negligible);
    draw.add(convolution_of(draw, x, y));
  };
  return Step{Does::kSetValues, draw_blur}.fixed_if(sigmas.is_point());
}

AF_STEP(RandomAdjustSharpness) {
  const double factor = fields["sharpness_factor"].number({0, 1e6});
  return Step{Does::kAdjustValues, [=](Draw& draw) { adjust_sharpness(draw, factor); }}.fixed_if();
}

AF_STEP(RandomLowResolution) {
  const Interval scales = fields["scale"].interval({kTiny, 1});
  const auto draw_low = [=](Draw& draw) {
    const double scale = draw.uniform("scale", scales);
    const Size size = draw.size();
    const Size low{std::max(nearest_pixels(scale * size.height), 1),
                   std::max(nearest_pixels(scale * size.width), 1)};
    if (low == size) return;
    draw.add(Rescale{low});
    draw.add(Rescale{size});
  };
  return Step{Does::kSetValues, draw_low}.fixed_if(scales.is_point());
}

}  // namespace
}  // namespace augfuse
