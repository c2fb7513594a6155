#include "recipe/volumes/advice.h"

#include "core/error.h"

namespace augfuse {

void refuse_for_volumes(const std::string& step) {
  // By the first word that the step's name holds.
  constexpr std::pair<std::string_view, std::string_view> kInstead[] = {
      {"ResizedCrop", "volumes.RandomZoom and volumes.RandomPatch"},
      {"CenterCrop", "volumes.CenterPatch"},
      {"Crop", "volumes.RandomPatch"},
      {"Pad", "volumes.CenterPatch"},
      {"Letterbox", "volumes.Resize"},
      {"Flip", "volumes.RandomFlip"},
      {"Rotate90", "volumes.RandomRotate90"},
      {"Transpose", "volumes.RandomRotate90"},
      {"Rotat", "volumes.RandomRotation"},
      {"Affine", "volumes.RandomRotation and volumes.RandomZoom"},
      {"Zoom", "volumes.RandomZoom"},
      {"ScaleJitter", "volumes.RandomZoom"},
      {"LowResolution", "volumes.RandomLowResolution"},
      {"Size", "volumes.Resize"},
      {"Resize", "volumes.Resize"},
      {"Elastic", "volumes.RandomElastic"},
      {"Spline", "volumes.RandomElastic"},
      {"Distortion", "volumes.RandomElastic"},
      {"Perspective", "volumes.RandomElastic"},
      {"Blur", "volumes.GaussianBlur"},
      {"Normalize", "volumes.ZScore"},
      {"Jitter", "RandomContrast and RandomGamma"},
      {"BrightnessContrast", "brightness_by_max=True"},
  };
  for (const auto& [word, instead] : kInstead) {
    require(step.find(word) == step.npos, step,
            " is for flat images, but this recipe is for volumes; use ", instead);
  }
  fail(step,
       " is for flat images. A recipe for volumes takes the steps of augfuse.volumes, RandomGamma, "
       "RandomContrast, RandomBrightness, RandomBrightnessContrast, RandomInvert, Window, "
       "GaussianNoise and MultiplicativeNoise");
}

}  // namespace augfuse
