#include "recipe/volumes/filter.h"

#include <algorithm>
#include <cmath>

namespace augfuse {
namespace {

// weigh(output, add) calls add(input, weight) for each of an output's inputs. The weights are
// scaled to add up to 1.
template <class Weigh>
AxisTaps taps_from(int inputs, int outputs, Weigh weigh) {
  AxisTaps taps;
  for (int output = 0; output < outputs; ++output) {
    int least = inputs, most = 0;
    weigh(output,
          [&](int input, double) { least = std::min(least, input), most = std::max(most, input); });
    taps.firsts.push_back(least);
    taps.count = std::max(taps.count, most - least + 1);
  }
  std::vector<double> own(taps.count);
  for (int output = 0; output < outputs; ++output) {
    const int first = taps.firsts[output] = std::min(taps.firsts[output], inputs - taps.count);
    double total = 0;
    std::ranges::fill(own, 0);
    weigh(output, [&](int input, double weight) { own[input - first] += weight, total += weight; });
    for (double weight : own) taps.weights.push_back(float(weight / total));
  }
  return taps;
}

template <class Add>
void weigh_resized(int from, int to, int output, Add add) {
  const double pitch = double(from) / to, radius = std::max(pitch, 1.0);
  const double centre = (output + 0.5) * pitch - 0.5;
  for (int input = std::max(int(centre - radius), 0); input < from && input < centre + radius;
       ++input) {
    const double weight = 1 - std::abs(input - centre) / radius;
    if (weight > 0) add(input, weight);
  }
}

}  // namespace

AxisTaps AxisTaps::of_nothing(int length) {
  return taps_from(length, length, [](int output, auto add) { add(output, 1); });
}

// It ends about three sigmas out, where batchgeneratorsv2's does.
AxisTaps AxisTaps::of_gaussian(int length, double sigma) {
  const int radius = int((6 * sigma + 0.5) / 2), period = std::max(2 * length - 2, 1);
  std::vector<double> curve{1};
  for (int i = 1; i <= radius; ++i) curve.push_back(std::exp(-0.5 * i * i / (sigma * sigma)));
  return taps_from(length, length, [&](int output, auto add) {
    for (int i = -radius; i <= radius; ++i) {
      const int place = std::abs(output + i) % period;
      add(std::min(place, period - place), curve[std::abs(i)]);
    }
  });
}

AxisTaps AxisTaps::of_resize(int from, int to) {
  return taps_from(from, to, [=](int output, auto add) { weigh_resized(from, to, output, add); });
}

AxisTaps AxisTaps::of_low_resolution(int length, int coarse) {
  return taps_from(length, length, [=](int output, auto add) {
    weigh_resized(coarse, length, output, [&](int voxel, double weight) {
      add((2 * voxel + 1) * length / (2 * coarse), weight);
    });
  });
}

Extent VolumeFilter::to() const {
  return {int(axes[0].firsts.size()), int(axes[1].firsts.size()), int(axes[2].firsts.size())};
}

Box VolumeFilter::reach() const {
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [least, most] = std::ranges::minmax(axes[axis].firsts);
    box.first[axis] = least, box.extent[axis] = most + axes[axis].count - least;
  }
  return box;
}

void VolumeFilter::read_only(const Box& box) {
  for (int axis = 0; axis < 3; ++axis) {
    for (int& first : axes[axis].firsts) first -= box.first[axis];
  }
}

void VolumeFilter::give_only(const Box& box) {
  for (int axis = 0; axis < 3; ++axis) {
    const auto keep = [&](auto& entries, int each) {
      entries.resize(size_t(box.first[axis] + box.extent[axis]) * each);
      entries.erase(entries.begin(), entries.begin() + box.first[axis] * each);
    };
    keep(axes[axis].firsts, 1);
    keep(axes[axis].weights, axes[axis].count);
  }
}

}  // namespace augfuse
