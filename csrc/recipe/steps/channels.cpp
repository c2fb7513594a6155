// Steps that treat each channel in a way of its own.
#include "core/error.h"
#include "recipe/step.h"

namespace augfuse {
namespace {

// One interval for all channels, or one for each, end to end.
struct ByChannel {
  std::vector<Interval> intervals;

  ByChannel(const Field& field, double centre, Limits limits) {
    if (field.count() <= 2) {
      intervals = {field.interval_about(centre, limits)};
      return;
    }
    if (field.count() % 2 || field.count() > 2 * kMostDrawnChannels)
      field.refuse("(least, most), or those of each channel end to end");
    for (int i = 0; i < field.count(); i += 2)
      intervals.push_back(field.part(i, 2).interval(limits));
  }

  bool suits(int channels) const {
    return intervals.size() == 1 || std::ssize(intervals) >= channels;
  }
  double draw(RandomStream& random, int channel) const {
    const auto [least, most] = intervals[channel % intervals.size()];
    return least == most ? least : random.uniform(least, most);
  }
};

AF_STEP(RandomChannelShift) {
  const ByChannel shifts(fields["shift"], 0, {-1, 1}), gains(fields["gain"], 1, {0, 1e6});
  const int listed = int(std::max(shifts.intervals.size(), gains.intervals.size()));
  const auto draw_lines = [=](Draw& draw) {
    const Levels levels = draw.levels();
    const int first = draw.add_numbers({});
    for (int c = 0; c < (listed > 1 ? listed : kMostDrawnChannels); ++c) {
      const double shift = shifts.draw(draw.random, c), gain = gains.draw(draw.random, c);
      draw.note_row("channels", {shift, gain});
      draw.add_numbers(
          std::array{float(gain), float(levels.black * (1 - gain) + shift * levels.range())});
    }
    draw.add(ScaleByChannel{first});
    draw.add(Line{1, 0, levels.black, levels.white});
  };
  return Step{Does::kAdjustValues, draw_lines}.with([=, few = few_channels(fields)](int channels) {
    require(shifts.suits(channels) && gains.suits(channels),
            "RandomChannelShift has too few ranges for ", channels, " channels");
    return few(channels);
  });
}

AF_STEP(ChannelDropout) {
  const Interval counts = fields["count"].whole_interval(1, 2);
  const Field given = fields["fill"];
  if (given.is_list()) given.refuse("one number");
  const Fill fill(given);
  const auto draw_channels = [=](Draw& draw) {
    const bool drops_two = draw.whole("count", counts) == 2;
    const int odd_one = draw.random.integer(0, 2), first = draw.add_numbers({});
    for (int c = 0; c < 3; ++c) {
      const bool drops = (c == odd_one) != drops_two;
      if (drops) draw.note_row("channels", {double(c)});
      draw.add_numbers(std::array{drops ? 0.0f : 1.0f, drops ? draw.values_of(fill)[0] : 0.0f});
    }
    draw.add(ScaleByChannel{first});
  };
  return Step{Does::kSetValues, draw_channels}.with([](int channels) {
    require(channels == 3, "ChannelDropout needs three channels, but this image has ", channels);
    return channels;
  });
}

}  // namespace
}  // namespace augfuse
