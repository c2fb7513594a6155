// Steps that change colours, some by a statistic of the image.
#include <limits>

#include "core/error.h"
#include "recipe/steps/adjustments.h"

namespace augfuse {
namespace {

void shift_hue(Draw& draw, double turns) {
  if (turns != 0) draw.add(ShiftHue{float(6 * turns)});
}

void shuffle_channels(Draw& draw) {
  Permute order{{0, 1, 2}};
  auto& sources = order.sources;
  for (int i = 2; i > 0; --i) std::swap(sources[i], sources[draw.random.integer(0, i)]);
  draw.note_row("channels", {double(sources[0]), double(sources[1]), double(sources[2])});
  if (sources[0] != 0 || sources[1] != 1) draw.add(order);
}

void make_grey(Draw& draw) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  draw.add(Saturate{0, 0, -kInfinity, kInfinity});
}

AF_STEP(ColorJitter) {
  struct Part {
    const char* name;
    void (*apply)(Draw&, double);
    double neutral;
    Limits limits;
    std::optional<Interval> factors = {};
  };
  std::array parts = {
      Part{"brightness", adjust_brightness, 1, {0}}, Part{"contrast", adjust_contrast, 1, {0}},
      Part{"saturation", adjust_saturation, 1, {0}}, Part{"hue", shift_hue, 0, {-0.5, 0.5}}};
  bool needs_colour = false;
  int choices = 0;  // two fixed changes still come in a random order
  for (Part& part : parts) {
    const Field field = fields[part.name];
    if (!field.is_given()) continue;
    const Interval factors = field.interval_about(part.neutral, part.limits);
    if (factors.least == part.neutral && factors.most == part.neutral) continue;
    part.factors = factors;
    choices += factors.is_point() ? 1 : 2;
    needs_colour |= part.apply != adjust_brightness;
  }

  const auto draw_jitter = [=](Draw& draw) {
    int order[] = {0, 1, 2, 3};
    for (int i = 3; i > 0; --i) std::swap(order[i], order[draw.random.integer(0, i)]);
    draw.note_row("order",
                  {double(order[0]), double(order[1]), double(order[2]), double(order[3])});
    for (int index : order) {
      const Part& part = parts[index];
      if (part.factors) part.apply(draw, draw.uniform(part.name, *part.factors));
    }
  };
  return Step{Does::kAdjustValues, draw_jitter}
      .with(needs_colour ? grey_or_rgb(fields) : nullptr)
      .fixed_if(choices <= 1);
}

// Its `p` is that of each change, so Python calls it `each_p`.
AF_STEP(RandomPhotometricDistort) {
  const double chance = fields["each_p"].number({0, 1});
  const bool swaps = fields["swap_channels"].flag();
  const std::array ranges = {fields["brightness"].interval({0}), fields["contrast"].interval({0}),
                             fields["saturation"].interval({0}),
                             fields["hue"].interval({-0.5, 0.5})};
  const auto draw_changes = [=](Draw& draw) {
    const auto factor = [&](const char* name, Interval range) {
      return draw.random.next() < chance ? std::optional(draw.uniform(name, range)) : std::nullopt;
    };
    const auto brightness = factor("brightness", ranges[0]),
               contrast = factor("contrast", ranges[1]);
    const auto saturation = factor("saturation", ranges[2]), hue = factor("hue", ranges[3]);
    const bool contrast_is_early = draw.note("contrast_before", draw.random.next() < 0.5);
    draw.add(Change::kKeepIntegers);
    if (brightness) adjust_brightness(draw, *brightness);
    if (contrast && contrast_is_early) adjust_contrast(draw, *contrast);
    if (saturation) adjust_saturation(draw, *saturation);
    if (hue) shift_hue(draw, *hue);
    if (contrast && !contrast_is_early) adjust_contrast(draw, *contrast);
    if (swaps && draw.random.next() < chance) shuffle_channels(draw);
  };
  return Step{Does::kAdjustValues, draw_changes}.with(grey_or_rgb(fields));
}

AF_STEP(RandomHsv) {
  const double hue = fields["hue"].number({0, 0.5});
  const double saturation = fields["saturation"].number({0, 1});
  const double value = fields["value"].number({0, 1});
  const auto draw_hsv = [=](Draw& draw) {
    draw.add(ChangeHsv{float(6 * draw.uniform("hue", {-hue, hue})),
                       float(draw.uniform("saturation", {1 - saturation, 1 + saturation})),
                       float(draw.uniform("value", {1 - value, 1 + value})), draw.levels().black,
                       draw.levels().range()});
  };
  return Step{Does::kAdjustValues, draw_hsv}.with(grey_or_rgb(fields));
}

AF_STEP(RandomHsvShift) {
  const Interval hues = fields["hue"].interval_about(0, {-2, 2});
  const Interval saturations = fields["saturation"].interval_about(0, {-1, 1});
  const Interval values = fields["value"].interval_about(0, {-1, 1});
  const auto draw_shifts = [=](Draw& draw) {
    const Levels levels = draw.levels();
    draw.add(ChangeHsv{float(6 * draw.uniform("hue", hues)), 1, 1, levels.black, levels.range(),
                       float(draw.uniform("saturation", saturations)),
                       float(levels.range() * draw.uniform("value", values))});
  };
  return Step{Does::kAdjustValues, draw_shifts}
      .with(grey_or_rgb(fields))
      .fixed_if(hues.is_point() && saturations.is_point() && values.is_point());
}

AF_STEP(RandomChannelPermutation) {
  return Step{Does::kSetValues, shuffle_channels}.with(grey_or_rgb(fields));
}

AF_STEP(RandomGrayscale) {
  return Step{Does::kSetValues, make_grey}.with(grey_or_rgb(fields)).fixed_if();
}

AF_STEP(Grayscale) {
  const Field field = fields["num_output_channels"];
  const int channels = int(field.integer(1, 3));
  if (channels == 2) field.refuse("1 or 3");
  const auto draw_grey = [=](Draw& draw) {
    make_grey(draw);
    draw.add(channels == 1 ? Change::kToOneChannel : Change::kToThreeChannels);
  };
  return Step{.does = Does::kSetValues, .draw = draw_grey, .sets_channels = true}.with(
      [=, check = grey_or_rgb(fields)](int given) {
        check(given);
        return channels;
      });
}

AF_STEP(RandomInvert) {
  const auto draw_inverse = [](Draw& draw) {
    const OwnRange range(draw);
    invert(draw);
    range.restore();
  };
  return Step{Does::kAdjustValues, draw_inverse}.fixed_if().for_volumes();
}

AF_STEP(RandomSolarize) {
  const bool is_of_white = fields["as_share"].flag();
  const Interval thresholds = fields["threshold"].interval(is_of_white ? Limits{0, 1} : Limits{});
  const auto draw_solarize = [=](Draw& draw) {
    const auto [black, white] = draw.levels();
    const double threshold = draw.within("threshold", thresholds), most = thresholds.most;
    if (is_of_white) return solarize(draw, black + threshold * (white - black));
    const bool is_a_share = draw.counts_in_levels() && most > 0 && most < 1;
    require(!draw.knows_type() || (float(draw.value_of(most)) <= white && !is_a_share),
            "RandomSolarize: threshold is ", most, ", but is in the image's units, which run from ",
            black, " to ", white, ", or in Compose's units if it has any");
    solarize(draw, draw.value_of(threshold));
  };
  return Step{Does::kAdjustValues, draw_solarize}.fixed_if(thresholds.is_point());
}

AF_STEP(RandomPosterize) {
  const Interval bits = fields["bits"].whole_interval(0, 8);
  const auto draw_bits = [=](Draw& draw) { posterize(draw, draw.whole("bits", bits)); };
  return Step{Does::kAdjustValues, draw_bits}.fixed_if(bits.is_point());
}

AF_STEP(RandomAutocontrast) { return Step{Does::kAdjustValues, autocontrast}.fixed_if(); }

AF_STEP(RandomEqualize) {
  const bool as_opencv = fields["as_opencv"].flag();
  return Step{Does::kAdjustValues, [=](Draw& draw) { equalize(draw, as_opencv); }}.fixed_if();
}

}  // namespace
}  // namespace augfuse
