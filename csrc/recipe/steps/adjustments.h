// torchvision's changes of colour and sharpness, which single steps and policies share.
#pragma once

#include "recipe/step.h"

namespace augfuse {

// For a step that needs a black and a white. An unbounded volume's are its own extremes, which this
// takes to 0 and 1 until `restore`.
class OwnRange {
 public:
  explicit OwnRange(Draw& draw, bool keeps_statistics = false);
  // With `keeps_statistics`, the volume gets back its mean and spread instead.
  void restore() const;

 private:
  Draw& draw_;
  const bool keeps_statistics_;
  std::optional<Measuring> before_;
};

void clamp(Draw& draw);

// A factor of 1 changes nothing.
void adjust_brightness(Draw& draw, double factor);
void adjust_contrast(Draw& draw, double factor);
void adjust_saturation(Draw& draw, double factor);
void adjust_sharpness(Draw& draw, double factor);

void blur(Draw& draw, int radius_x, int radius_y, double sigma);
// From the weights of each axis, each from its centre outwards.
Convolution convolution_of(Draw& draw, const std::vector<float>& across,
                           const std::vector<float>& down);

void invert(Draw& draw);
void posterize(Draw& draw, int bits);
// Inverts the values from the threshold up. It is in the image's units, as is `lift`.
void solarize(Draw& draw, double threshold);
void lift_below(Draw& draw, double threshold, double lift);

void autocontrast(Draw& draw);
void equalize(Draw& draw, bool starts_at_black = false);

}  // namespace augfuse
