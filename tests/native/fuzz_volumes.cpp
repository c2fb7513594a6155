#include "fuzz_volumes.h"

#include <cstring>
#include <deque>

#include "choices.h"
#include "list_trial.h"

namespace augfuse::testing {
namespace {

std::string any_volume_program(Choices& choose) {
  std::string steps;
  for (int count = 1 + choose.below(5); count--; steps += count ? "," : "") {
    steps += choose.among<const char*>({
        R"({"step":"volumes.RandomRotation","degrees":<0 180>,"fill":<0|-9>})",
        R"({"step":"volumes.RandomZoom","scale":[<0.02 1>,<1 60>],"of_view":<0|1>})",
        R"({"step":"volumes.RandomElastic","magnitude":<0 0.15>,"wavelength":<2 90>,
            "spacing":[<0.001 900>,1,1]})",
        R"({"step":"volumes.RandomFlip","axes":[0,1,2],"each_p":0.5})",
        R"({"step":"volumes.RandomRotate90","axes":[<0|1>,2]})",
        R"({"step":"volumes.RandomPatch","size":[<#1 9>,<#1 12>,<#1 40>],"foreground":<0 1>})",
        R"({"step":"volumes.Resize","size":[<#1 9>,<#1 12>,<#1 40>]})",
        R"({"step":"volumes.GaussianBlur","sigma":[0,<0 4>],"channel_p":0.8,"per_channel":1})",
        R"({"step":"volumes.RandomLowResolution","scale":<0.02 1>,"channel_p":1})",
        R"({"step":"volumes.ZScore"})",
        R"({"step":"RandomGamma","gamma":<0.5 2>,"gain":1,"keep_statistics":<0|1>})",
        R"({"step":"GaussianNoise","mean":0,"sigma":1,"per_channel":<0|1>})",
    });
  }
  return filled_in(choose,
                   R"({"step":"Compose","seed":<#0 99>,"volumes":1,"steps":[)" + steps + "]}");
}

}  // namespace

bool fuzz_volumes(std::span<const uint8_t> bytes) try {
  Choices choose(bytes);
  ListTrial trial{{}, 1, any_volume_program(choose), {Layout::parse("CDHW", 4, "image")}};
  std::deque<GuardedArray> arrays;
  const Shape sides{1 + choose.below(8), 1 + choose.below(10), 1 + choose.below(36)};
  for (const Role role : {Role::kImage, Role::kMask}) {
    using enum DType;
    const DType type = choose.among({kUInt8, kInt16, kFloat32, kInt64});
    const Shape shape{1 + choose.below(2), sides[0], sides[1], sides[2]};
    const GuardedArray& array =
        arrays.emplace_back(type, shape, contiguous_strides(shape), choose.below(2));
    uint32_t state = choose.below(256);
    for (size_t at = 0; at < array.bytes.size(); at += info(type).size) {
      state = state * 1664525 + 1013904223;
      const uint64_t bits = element_bits(state >> (role == Role::kImage ? 24 : 30), type);
      std::memcpy(&array.bytes[at], &bits, info(type).size);
    }
    trial.inputs.push_back({.tensor = array.tensor, .role = role, .channels_first = true});
  }
  trial.inputs.push_back(trial.inputs.back());  // beside a GPU, draws read only a mask on the host
  trial.inputs.back().gives = SampleList::Gives::kNothing;
  return trial.compare_devices();
} catch (const std::invalid_argument&) {
  return false;
}

}  // namespace augfuse::testing
