#include "ops/range_check.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/error.h"
#include "kernels/execute.h"

namespace augfuse {
namespace {

constexpr float kLowest = -0.5f, kHighest = 2;
constexpr int kPixelsPerSpot = 4096, kFewestSpotsPerBatch = 64, kMostSpots = 256, kMostChannels = 4;
constexpr int kCallsThatWait = 4, kCallsPerLook = 64;

// A view of about `count` pixels, spread evenly over the image.
Image spots_of(const Image& image, int count) {
  const auto [height, width] = image.size;
  int rows = std::clamp(int(std::sqrt(float(count))), 1, height);
  const int cols = std::clamp(count / rows, 1, width);
  rows = std::clamp(count / cols, 1, height);
  const int step_x = width / cols, step_y = height / rows;
  Image spots = image.view({{(width - 1 - (cols - 1) * step_x) / 2, step_x},
                            {(height - 1 - (rows - 1) * step_y) / 2, step_y},
                            {rows, cols}});
  spots.channels = std::min(image.channels, kMostChannels);
  return spots;
}

std::optional<float> first_outside(const Image& spots, const GivenLevels& given) {
  const float lowest = given.min_value ? -std::numeric_limits<float>::infinity() : kLowest;
  std::optional<float> found;
  with_pixel_type(spots.type, [&]<class T>(T) {
    for (int c = 0; c < spots.channels; ++c) {
      for (int y = 0; y < spots.size.height; ++y) {
        for (int x = 0; x < spots.size.width; ++x) {
          const float value = decode<T>(load_bits(spots.at<T>(y, x, c)));
          if ((value < lowest || value > kHighest) && std::isfinite(value))
            return void(found = value);
        }
      }
    }
  });
  return found;
}

template <class... Parts>
[[noreturn]] void refuse(float value, const Parts&... image) {
  fail(image..., " holds ", value,
       ", but floats are taken to run from 0 to 1 and would be clamped "
       "to that. Give their white and black as max_value and min_value, such as max_value=255, or "
       "min_value=-1 with max_value=1; in a recipe both are arguments of Compose");
}

// Gathers spots of the first few images into one block, and starts its way to the host.
float* send_spots(const Device& device, const Batch& images, bool waits) {
  constexpr int kFloats = Gpu::kDownloadBytes / sizeof(float);
  const int samples = int(std::min<int64_t>(images.size(), 64)), share = kFloats / samples;
  auto* block = static_cast<float*>(device.gpu->scratch(Gpu::kDownloadBytes));
  const auto packed = [](float* data, Size size, int channels) {
    return Image{data, size.width * channels, channels, 1, size, channels, DType::kFloat32};
  };
  Plan plan;
  Image spots;
  int used = 0;
  for (int sample = 0; sample < samples; ++sample) {
    if (images[sample].frames == 0) continue;
    spots = spots_of(images[sample].first, std::min(share / kMostChannels, kMostSpots));
    plan.add({spots}, {packed(block + used, spots.size, spots.channels)}, Pass(spots.size));
    used += spots.size.height * spots.size.width * spots.channels;
  }
  if (used == 0) return nullptr;
  if (const Size rest{1, kFloats - used}; rest.width) {
    const Image repeated{spots.data, 0, 0, 1, rest, 1, spots.type};
    plan.add({repeated}, {packed(block + used, rest, 1)}, Pass(rest));
  }
  execute(device, plan);
  return static_cast<float*>(device.gpu->download(block, waits));
}

// Clears the page, so that no value is reported twice.
void read_spots(float* page, const GivenLevels& given, std::string_view image) {
  constexpr int kFloats = Gpu::kDownloadBytes / sizeof(float);
  if (!page) return;
  const auto found = first_outside({page, 0, 1, 1, {1, kFloats}, 1, DType::kFloat32}, given);
  std::fill_n(page, kFloats, 0.0f);
  if (found) refuse(*found, image);
}

}  // namespace

void RangeCheck::look_at(const Device& device, const Batch& images, const GivenLevels& given) {
  if (given.max_value || !info(images.type).is_float || images.size() == 0) return;
  if (device.gpu) {
    const uint64_t call = calls_on_gpu_++;
    if (call >= kCallsThatWait && call % kCallsPerLook) return;
    thread_local std::pair<float*, GivenLevels> sent;
    const auto [page, levels] = std::exchange(sent, {});
    read_spots(page, levels, "an earlier image on the GPU");
    if (call < kCallsThatWait)
      return read_spots(send_spots(device, images, true), given, "an image");
    sent = {send_spots(device, images, false), given};
    return;
  }

  for (int64_t sample = 0; sample < images.size(); ++sample) {
    const Clip& clip = images[sample];
    if (clip.frames == 0) continue;
    const Size size = clip.first.size;
    const int pixels = size.height * size.width;
    // A small batch can afford a closer look, beside what the call costs in any case.
    const int64_t closer = std::max(16 * (pixels / kPixelsPerSpot), kFewestSpotsPerBatch);
    const int count =
        std::min(int(std::max<int64_t>(pixels / kPixelsPerSpot, divide_up(closer, images.size()))),
                 kMostSpots);
    if (const auto found = first_outside(spots_of(clip.frame(clip.frames / 2), count), given)) {
      refuse(*found, "the image of sample ", sample);
    }
  }
}

}  // namespace augfuse
