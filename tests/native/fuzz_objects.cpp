#include "fuzz_objects.h"

#include <cstring>
#include <deque>

#include "choices.h"
#include "list_trial.h"

namespace augfuse::testing {
namespace {

using Input = SampleList::Input;

std::string any_detection_program(Choices& choose) {
  std::string steps = choose.among<const char*>({
      R"({"step":"Mosaic","size":<#1 50>,"fill":<0|114>,"pool":8,"p":<1|0.5>},)",
      "",
  });
  for (int count = choose.below(4); count--; steps += ',') {
    steps += choose.among<const char*>({
        R"({"step":"RandomAffine","resample":"<bilinear|nearest>","padding_mode":"fill",
            "fill_value":<0|114>,"degrees":<0|0|40>,"translate":<0 0.5>,"scale":[<0.3 1>,<1 3>]})",
        R"({"step":"RandomZoomOut","fill":<0|[1,2,3]>,"side_range":[1,<1 8>]},
           {"step":"Resize","size":[<#1 40>,<#1 90>],"interpolation":"bilinear"})",
        R"({"step":"RandomIoUCrop","min_scale":<0 1>,"max_scale":1,"min_aspect_ratio":0.5,
            "max_aspect_ratio":2,"trials":5})",
        R"({"step":"ScaleJitter","target_size":[<#1 90>,<#1 90>],"scale_range":[<0.1 1>,<1 3>],
            "interpolation":"bilinear","either_way":<0|1>})",
        R"({"step":"RandomCrop","size":<#1 60>,"pad_if_needed":1,"padding_mode":"constant",
            "max_class_share":<0.1 1>,"foreground":<0 1>})",
        R"({"step":"RandomHorizontalFlip","p":0.5})",
        R"({"step":"RandomHsv","hue":0.1,"saturation":0.7,"value":0.4})",
        R"({"step":"RandomElastic","spacing":<9 40>,"magnitude":<0 2>,"padding_mode":"zeros",
            "resample":"bilinear"})",
    });
  }
  steps += R"({"step":"CenterCrop","size":[<#1 50>,<#1 300>]})";
  return filled_in(choose, R"({"step":"Compose","seed":<#0 99>,"drop_hidden":<0|1>,
      "tight_boxes":<0|1>,"steps":[)" +
                               steps + "]}");
}

class Samples {
 public:
  Samples(Choices& choose, int count, bool are_alike) {
    std::vector<Size> sizes;
    const int channels = choose.among({3, 3, 1});
    const bool is_planar = choose.below(2);
    layout = Layout::parse(is_planar ? "CHW" : "HWC", 3, "image");
    for (int sample = 0; sample < count; ++sample) {
      const Size own{1 + choose.below(50), 1 + choose.below(150)};
      const auto [height, width] = sizes.emplace_back(are_alike && sample ? Size(sizes[0]) : own);
      add(choose, sample, Role::kImage, DType::kUInt8,
          is_planar ? Shape{channels, height, width} : Shape{height, width, channels});
    }
    const Role shapes = choose.among({Role::kPolygons, Role::kPolygonMasks});
    for (int sample = 0; sample < count; ++sample) {
      const auto [height, width] = sizes[sample];
      const int objects = choose.below(4);
      add(choose, sample, Role::kMask, DType::kUInt8, {height, width});
      inputs.push_back(inputs.back());  // beside a GPU, draws read only a mask on the host
      inputs.back().gives = SampleList::Gives::kNothing;
      add(choose, sample, Role::kInstances, DType::kUInt8, {objects, height, width});
      add(choose, sample, Role::kXywh, DType::kFloat64, {objects, 4});
      add(choose, sample, Role::kRotatedBoxes, DType::kFloat64, {objects, 5});
      add(choose, sample, shapes, DType::kFloat64, {objects, 3 + choose.below(4), 2});
      add(choose, sample, Role::kObject, DType::kUInt8, {objects, 2});
    }
  }

  std::vector<Input> inputs;
  Layout layout;

 private:
  void add(Choices& choose, int sample, Role role, DType type, const Shape& shape) {
    const GuardedArray& array =
        arrays_.emplace_back(type, shape, contiguous_strides(shape), choose.below(2));
    uint32_t state = choose.below(256);
    const auto next = [&] { return (state = state * 1664525 + 1013904223) >> 24; };
    for (uint8_t& byte : array.bytes) byte = role == Role::kImage ? next() : next() / 200;
    for (size_t at = 0; type == DType::kFloat64 && at < array.bytes.size(); at += sizeof(double)) {
      const double value = next() || next() > 30 ? 2 + next() / 5.0 : choose.number(0, 9, 2);
      std::memcpy(&array.bytes[at], &value, sizeof value);
    }
    inputs.push_back({.tensor = array.tensor,
                      .role = role,
                      .sample = sample,
                      .channels_first = role != Role::kImage && role != Role::kMask});
  }

  std::deque<GuardedArray> arrays_;
};

}  // namespace

bool fuzz_objects(std::span<const uint8_t> bytes) try {
  Choices choose(bytes);
  const bool mixes = choose.below(4) == 1;
  const std::string program =
      mixes ? R"({"step":"Compose","stage":"mixing","steps":[{"step":"CopyPaste","p":0.9}]})"
            : any_detection_program(choose);
  const int count = mixes ? 3 : 1 + choose.below(5), pad_to = choose.among({0, 0, 0, 32});
  const Samples samples(choose, count, mixes);
  const Recipe recipe(program);
  for (int sample = 0; sample < count; ++sample) {
    Drawer(recipe, {}, DType::kUInt8).draw(sample, {50, 150}).for_each_map([](const Map& map) {
      require(int64_t{map.to.height} * map.to.width <= 1 << 19, "too large");
    });
  }
  const SampleList::Options options{
      .layout = samples.layout, .stacks_images = true, .pad_to = pad_to};
  return ListTrial{samples.inputs, count, program, options}.compare_devices();
} catch (const std::invalid_argument&) {
  return false;
}

}  // namespace augfuse::testing
