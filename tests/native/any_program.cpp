#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "choices.h"

namespace augfuse::testing {
namespace {

// Builds one step of a program.
class StepWriter {
 public:
  explicit StepWriter(std::string_view name) { text_ << "{\"step\":\"" << name << '"'; }

  template <class T>
  StepWriter& field(std::string_view name, const T& value) {
    text_ << ",\"" << name << "\":" << value;
    return *this;
  }
  StepWriter& list(std::string_view name, std::initializer_list<double> values) {
    field(name, '[');
    for (const double& value : values) text_ << (&value == values.begin() ? "" : ",") << value;
    text_ << ']';
    return *this;
  }
  StepWriter& word(std::string_view name, const char* value) {
    return field(name, std::quoted(value));
  }
  operator std::string() const { return text_.str() + "}"; }

 private:
  std::ostringstream text_;
};

std::string any_step(Choices& choose, int depth);

std::string any_steps(Choices& choose, int count, int depth) {
  std::string steps;
  while (count--) steps += (steps.empty() ? "" : ",") + any_step(choose, depth);
  return steps;
}

// `warp` adds the fields that warps share.
template <class Warp>
std::string any_newer_step(Choices& choose, Warp warp) {
  const auto n = [&](double low, double high) { return choose.number(low, high); };
  const auto whole = [&](int count) { return std::round(choose.number(0, count - 1)); };
  const auto filled = [&](StepWriter& step, const char* name = "fill") -> StepWriter& {
    return choose.below(3) ? step.field(name, n(0, 300)) : step.list(name, {n(0, 9), 0, n(0, 300)});
  };
  const auto padded = [&](StepWriter& step) -> std::string {
    return filled(step)
        .list("padding", {whole(9), whole(3), whole(40), whole(9)})
        .word("padding_mode", choose.among({"constant", "edge", "reflect", "symmetric"}));
  };
  const char* warping = choose.among({"bilinear", "nearest"});
  const char* resizing = choose.among({"bilinear", "bicubic", "nearest"});
  switch (choose.below(20)) {
    case 0:
      return StepWriter("ColorJitter")
          .field("contrast", n(0, 2))
          .field("saturation", n(0, 2))
          .field("hue", n(0, 0.5));
    case 1:
      return StepWriter("RandomHsv")
          .field("hue", n(0, 0.5))
          .field("saturation", n(0, 1))
          .field("value", n(0, 1));
    case 2:
      return StepWriter("Grayscale").field("num_output_channels", choose.among({1, 3}));
    case 3:
      return StepWriter(choose.among({"RandomInvert", "RandomGrayscale", "RandomRotate90"}));
    case 4:
      return StepWriter(choose.among({"RandomAutocontrast", "RandomEqualize"}));
    case 5:
      return StepWriter("RandomSolarize").field("threshold", whole(200));
    case 6:
      return StepWriter("RandomPosterize").field("bits", whole(9));
    case 7:
      return StepWriter("GaussianBlur")
          .list("kernel_size", {1 + 2 * whole(40), 1 + 2 * whole(20)})
          .field("sigma", n(0, 20));
    case 8:
      return StepWriter("RandomAdjustSharpness").field("sharpness_factor", n(0, 3));
    case 9:
      return StepWriter("RandomLowResolution").field("scale", n(0, 1));
    case 10:
      return StepWriter("GaussianNoise")
          .field("mean", n(-1, 1))
          .field("sigma", n(0, 1))
          .field("clip", whole(2));
    case 11: {
      StepWriter step("RandomErasing");
      step.list("scale", {0, n(0, 1)}).list("ratio", {0.3, n(1, 9)});
      return choose.below(2) ? step.word("value", "random") : filled(step, "value");
    }
    case 12:
      return choose.below(2) ? padded(StepWriter("Pad").field("p", 1))
                             : padded(StepWriter("RandomCrop")
                                          .list("size", {1 + whole(50), 1 + whole(80)})
                                          .field("pad_if_needed", 1));
    case 13:
      return filled(StepWriter("Letterbox").list("size", {1 + whole(50), 1 + whole(80)}))
          .word("interpolation", resizing);
    case 14:
      return StepWriter("Resize")
          .list("size", {1 + whole(60), 1 + whole(60)})
          .word("interpolation", resizing);
    case 15:
      return filled(StepWriter("RandomPerspective").field("distortion_scale", n(0, 1)))
          .word("interpolation", warping);
    case 16:
      return warp(
          StepWriter("RandomElastic").field("spacing", n(5, 40)).field("magnitude", n(0, 2)));
    case 17:
      return filled(StepWriter("TrivialAugmentWide").field("num_magnitude_bins", 31))
          .word("interpolation", warping);
    case 18:
      return StepWriter("TimmRandAugment")
          .field("num_ops", whole(5))
          .field("magnitude", n(0, 30))
          .field("magnitude_std", n(0, 200))
          .field("magnitude_max", n(1, 30))
          .field("operation_p", 1)
          .field("increasing", whole(2))
          .word("interpolation", warping);
    default:
      return StepWriter("Window").field("low", n(-100, 0)).field("high", n(0, 300));
  }
}

// For `filled_in`. A step that ends in a comma takes the fields that warps share.
constexpr std::string_view kWrittenSteps[] = {
    R"("step":"<Transpose|RandomDihedral|RandomChannelPermutation>")",
    R"("step":"<BoxBlur|MedianBlur>","kernel_size":[<#1 7>,<#7 15>])",
    R"("step":"MotionBlur","kernel_size":[3,<#3 90>],"angle":[0,360],"direction":[-1,1],"shift":<0|1>)",
    R"("step":"Defocus","radius":[1,<#1 40>],"alias_blur":<0 3>)",
    R"("step":"Sharpen","alpha":<0 1>,"lightness":<0 3>)",
    R"("step":"CLAHE","clip_limit":<0 9>,"tile_grid_size":[<#1 12>,<#1 12>])",
    R"("step":"JPEG","quality":[1,<#1 100>],"bgr":<0|1>)",
    R"("step":"RandomLowResolution","scale":<0 1>,"interpolation":"<nearest|bicubic>","antialias":0)",
    R"("step":"RandomHsvShift","hue":<0 1>,"saturation":<0 1>,"value":<0 1>)",
    R"("step":"RandomChannelShift","shift":<0 1>,"gain":<0 1>)",
    R"("step":"ChannelDropout","count":[1,2],"fill":<0 300>)",
    R"("step":"RandomBrightnessContrast","brightness_limit":1,"contrast_limit":1,"brightness_by_max":<0|1>)",
    R"("step":"MultiplicativeNoise","multiplier":[0,<0 3>],"per_channel":<0|1>)",
    R"("step":"RandomEqualize","as_opencv":1)",
    R"("step":"RandomErasing","scale":[0,1],"ratio":[0.3,3],"value":"random_color","count":[1,4])",
    R"("step":"CoarseDropout","holes":[0,9],"height":[0,<0 2>],"width":[0,<0 30>],)"
    R"("fill":<7|"random"|"random_color">,"fills_masks":<0|1>,"hides_labels":<0|1>)",
    R"("step":"Resize","size":[<#1 70>,<#1 70>],"interpolation":"<bilinear|bicubic>",)"
    R"("antialias":0,"align_corners":<0|1>)",
    R"("step":"<LongestMaxSize|SmallestMaxSize>","max_size":<#1 40>,"antialias":<0|1>)",
    R"("step":"RandomSizedCrop","min_max_height":[1,<#1 90>],"size":<#1 40>,"w2h_ratio":<0 4>)",
    R"("step":"PadIfNeeded","size":<#1 70>,"multiple":<#1 9>,"position":"<random|top_right>",)"
    R"("padding_mode":"<constant|reflect>")",
    R"("step":"RandomRotation","degrees":180,"<expand|crop_border>":<0|1>,)"
    R"("interpolation":"<bilinear|bicubic>","padding_mode":"<zeros|mirror>")",
    R"("step":"ElasticTransform","alpha":<0 300>,"sigma":<0.5 20>,"noise":"<uniform|gaussian>",)"
    R"("noise_edges":"<reflect|replicate>","interpolation":"bilinear","padding_mode":"zeros")",
    R"("step":"Affine","scale":[0.3,2],"translate_px":[-9,9],"rotate":[0,360],"shear":[-40,40],"fit_output":<0|1>,)",
    R"("step":"Perspective","scale":[0,<0 1>],"keep_size":<0|1>,"fit_output":<0|1>,)",
    R"("step":"GridDistortion","num_steps":<#1 6>,"distort_limit":<0 1>,"normalized":<0|1>,)",
    R"("step":"OpticalDistortion","distort_limit":<0 9>,"mode":"<camera|fisheye>",)",
    R"("step":"AugMix","severity":<#1 10>,"mixture_width":<#1 3>,"chain_depth":<#-1 2>,"alpha":<0 2>,)"
    R"("all_ops":1,"interpolation":"<bilinear|bicubic>")"};

std::string any_written_step(Choices& choose) {
  std::string text(kWrittenSteps[choose.below(std::size(kWrittenSteps))]);
  if (text.ends_with(',')) {
    text +=
        R"("resample":"<nearest|bilinear|bicubic>","padding_mode":"<zeros|border|reflection|mirror>")";
  }
  return "{" + filled_in(choose, text) + "}";
}

std::string any_step(Choices& choose, int depth) {
  if (choose.below(3) == 1) return any_written_step(choose);
  const auto n = [&](double low, double high) { return choose.number(low, high); };
  const auto whole = [&](int count) { return std::round(choose.number(0, count - 1)); };
  const double p = choose.among({1.0, 1.0, 0.5});
  const auto warp = [&](StepWriter& step) -> std::string {
    const char* padding = choose.among({"zeros", "border", "reflection"});
    if (padding[0] == 'z') step.field("fill_value", n(0, 300));
    return step.field("p", p)
        .word("padding_mode", padding)
        .word("resample", choose.among({"bilinear", "nearest", "bicubic"}));
  };
  if (choose.below(2)) return any_newer_step(choose, warp);
  switch (choose.below(depth < 3 ? 16 : 13)) {
    case 0:
      return StepWriter("RandomHorizontalFlip").field("p", p);
    case 1:
      return StepWriter("RandomVerticalFlip").field("p", p);
    case 2:
      return warp(StepWriter("RandomAffine")
                      .list("degrees", {n(-180, 0), n(0, 180)})
                      .list("translate", {n(0, 1), n(0, 1)})
                      .list("scale", {n(0.2, 1), n(1, 3), n(0.2, 1), n(1, 3)})
                      .list("shear", {n(-40, 0), n(0, 40), n(-9, 0), n(0, 9)}));
    case 3:
      return warp(StepWriter("RandomThinPlateSpline")
                      .field("scale", n(0, 1))
                      .list("grid", {2 + whole(3), 2 + whole(3)}));
    case 4:
      return StepWriter("RandomRoll").field("p", p).list("shift", {n(0, 1), n(0, 1)});
    case 5:
      if (choose.below(2)) return StepWriter("Resize").field("size", 1 + whole(60));
      return StepWriter("Resize").list("size", {1 + whole(60), 1 + whole(60)});
    case 6:
      return StepWriter("CenterCrop").list("size", {1 + whole(50), 1 + whole(80)});
    case 7:
      return StepWriter("RandomResizedCrop")
          .list("size", {1 + whole(40), 1 + whole(40)})
          .list("scale", {n(0, 0.5), n(0.5, 1)})
          .list("ratio", {n(0.1, 1), n(1, 9)});
    case 8:
      return StepWriter("CentralResizedCrop").list("size", {1 + whole(40), 1 + whole(40)});
    case 9:
      return StepWriter("RandomGamma")
          .field("p", p)
          .list("gamma", {n(0, 1), n(1, 3)})
          .list("gain", {n(0, 1), n(1, 2)});
    case 10:
      return StepWriter("RandomContrast").field("p", p).list("contrast", {n(0, 1), n(1, 2)});
    case 11:
      return StepWriter("RandomBrightness").field("p", p).field("brightness", n(0, 1));
    case 12:
      return StepWriter("RandomCutout")
          .field("p", p)
          .list("blocks", {whole(2), 1 + whole(3)})
          .list("size", {n(0, 0.5), n(0.5, 1)})
          .field("fill", n(0, 300));
    case 13:
      return StepWriter("Compose").field("steps",
                                         "[" + any_steps(choose, choose.below(5), depth + 1) + "]");
    case 14:
      return StepWriter("SomeOf")
          .field("n", whole(3))
          .field("replace", whole(2))
          .field("shuffle", whole(2))
          .field("steps", "[" + any_steps(choose, 2, depth + 1) + "]");
    default:
      return StepWriter("OneOf")
          .field("p", p)
          .list("weights", {n(0, 1), n(0, 1)})
          .field("steps", "[" + any_steps(choose, 2, depth + 1) + "]");
  }
}

}  // namespace

std::string filled_in(Choices& choose, std::string_view text) {
  std::ostringstream result;
  for (size_t open; (open = text.find('<')) != text.npos;) {
    const size_t close = text.find('>', open);
    std::string_view gap = text.substr(open + 1, close - open - 1);
    result << text.substr(0, open);
    text.remove_prefix(close + 1);
    if (const int bars = std::ranges::count(gap, '|')) {
      for (int skipped = choose.below(bars + 1); skipped--;) gap.remove_prefix(gap.find('|') + 1);
      result << gap.substr(0, gap.find('|'));
      continue;
    }
    const bool is_whole = gap[0] == '#';
    double low, high;
    std::istringstream(std::string(gap.substr(is_whole))) >> low >> high;
    const double number = choose.number(low, high);
    result << (is_whole ? std::round(number) : number);
  }
  return result.str().append(text);
}

std::string any_program(Choices& choose) {
  StepWriter recipe("Compose");
  recipe.field("seed", choose.below(256)).field("mask_fill", 1);
  if (choose.below(4)) recipe.field("max_value", choose.number(1, 255));
  if (choose.below(8) == 1) recipe.field("min_value", choose.number(-1, 1));
  if (choose.below(2)) recipe.field("min_visibility", choose.number(0, 1));
  if (choose.below(2)) recipe.list("keypoint_flip", {1, 0});
  std::string steps = any_steps(choose, 1 + choose.below(4), 1);
  if (choose.below(3) == 1) {
    steps += "," + std::string(StepWriter("Normalize")
                                   .word("dtype", info(DType(choose.below(5))).name.data())
                                   .field("mean", choose.number(0, 1))
                                   .field("std", choose.number(0, 1)));
  }
  if (choose.below(3) == 1) {
    steps += "," + std::string(StepWriter("Layout").word("layout", choose.among({"HWC", "CHW"})));
  }
  if (choose.below(4) == 1) {
    StepWriter grid("GridSplit");
    if (choose.below(2)) grid.list("size", {9, 11});
    grid.field("rows", 2).field("cols", choose.below(4));
    steps +=
        "," +
        std::string(grid.field("include_whole", choose.below(2)).field("stack", choose.below(2)));
  }
  std::string program = recipe.field("steps", "[" + steps + "]");
  while (choose.below(16) == 1) {
    program[choose.below(256) * program.size() / 256] =
        choose.among({' ', '[', '9', '-', 'e', '\0'});
  }
  return program;
}

}  // namespace augfuse::testing
