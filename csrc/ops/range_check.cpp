#include "ops/range_check.h"

#include <limits>

#include "core/error.h"
#include "cuda/runtime.h"

namespace augfuse {
namespace {

constexpr float kLowest = -0.5f, kHighestFloat = 2;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kCallsThatWait = 4;

// Clears the alarm, so that no value is reported twice.
template <class... Parts>
void require_silent(float& alarm, const Parts&... image) {
  const float value = std::atomic_ref(alarm).exchange(0, std::memory_order_relaxed);
  require(value == 0, image..., " holds ", value,
          ", or is filled with it, but floats are taken to run from 0 to 1, and integers from 0 "
          "up. Give its white and black as max_value and min_value, such as max_value=255, or "
          "min_value=-1 with max_value=1; in a recipe both are arguments of Compose");
}

}  // namespace

RangeCheck::RangeCheck(const Device& device, const Batch& images, const GivenLevels& given,
                       CallCount& calls)
    : gpu_(device.gpu), type_(images.type), knows_black_(given.min_value), calls_(calls) {
  const bool is_in_doubt = info(type_).is_float || (info(type_).lowest < 0 && !knows_black_);
  if (given.max_value || !is_in_doubt || images.size() == 0) return;
  if (gpu_) {
    alarms_ = cuda::alarm_of_this_thread(gpu_->stream());
    require_silent(*alarms_, "an earlier image on the GPU");
  } else {
    own_alarms_.resize(images.size());
    alarms_ = own_alarms_.data();
  }
}

std::optional<Watch> RangeCheck::watch_for(int64_t sample) {
  if (!alarms_) return std::nullopt;
  return Watch::of(knows_black_ ? -kInfinity : kLowest,
                   info(type_).is_float ? kHighestFloat : kInfinity, alarms_ + (gpu_ ? 0 : sample));
}

void RangeCheck::finish(int64_t first_sample) {
  for (float& alarm : own_alarms_) require_silent(alarm, "the image of sample ", first_sample++);
  if (!gpu_ || !alarms_ || calls_++ >= kCallsThatWait) return;
  cuda::wait_for(gpu_->stream());
  require_silent(*alarms_, "an image");
}

}  // namespace augfuse
