#include "recipe/steps/smooth_noise.h"

#include <algorithm>

#include "core/patch_ops.h"

namespace augfuse {
namespace {

using std::numbers::pi, std::numbers::sqrt2;

// How much each node along an axis takes from each source of noise. The sources are the first
// pixel, cells that stand for all the pixels within, and the last pixel.
struct Basis {
  struct Node {
    int first;
    std::vector<float> weights;
  };
  std::vector<Node> nodes;
  int sources;

  // The nodes lie `spacing` apart, from one spacing before `start` on.
  Basis(int count, double start, double spacing, int extent, NoiseBlur blur) {
    // The B-spline does the rest of the blur.
    const double sigma = std::sqrt(blur.sigma * blur.sigma - spacing * spacing / 3);
    const int cells = int(std::ceil(extent / (1.5 * sigma)));
    const double length = double(extent) / cells, peak = std::sqrt(length / (2 * pi)) / sigma;
    const auto bell = [=](double offset) {
      return peak * std::exp(-offset * offset / (2 * sigma * sigma));
    };
    const auto beyond = [=](double depth) {
      return blur.repeats_edges ? std::erfc(depth / (sigma * sqrt2)) / 2 : 0;
    };
    sources = cells + 2;
    for (int index = 0; index < count; ++index) {
      const double at = start + (index - 1) * spacing, reach = 4 * sigma + 2 * spacing;
      Node& node = nodes.emplace_back(int(std::clamp((at - reach) / length, 0.0, cells + 1.0)));
      for (int source = node.first; source < sources && (source - 2) * length < at + reach;
           ++source) {
        const double centre = (source - 0.5) * length;
        double weight = source == 0      ? beyond(at - 1)
                        : source > cells ? beyond(extent - 1 - at)
                                         : bell(at - centre);
        if (!blur.repeats_edges && source > 0 && source <= cells) {
          weight += bell(at + centre) + bell(2 * extent - centre - at);
        }
        node.weights.push_back(float(weight));
      }
    }
  }
};

// The field at each node, row by row.
std::vector<float> blurred(uint64_t key, const Basis& across, const Basis& down) {
  const size_t columns = across.nodes.size();
  const int first = down.nodes.front().first;
  const int end = down.nodes.back().first + int(down.nodes.back().weights.size());
  std::vector<float> noise(across.sources), rows((end - first) * columns),
      field(down.nodes.size() * columns);
  for (int y = first; y < end; ++y) {
    const uint32_t row_key = scramble(uint32_t(y), uint32_t(key), uint32_t(key >> 32));
    for (int x = 0; x < across.sources; ++x) {
      noise[x] = normal_from<float>(int32_t(scramble(uint32_t(x), row_key, uint32_t(key >> 32))));
    }
    for (float* to = &rows[(y - first) * columns]; const auto& [start, weights] : across.nodes) {
      for (size_t i = 0; i < weights.size(); ++i) *to += weights[i] * noise[start + i];
      ++to;
    }
  }
  for (float* to = field.data(); const auto& [start, weights] : down.nodes) {
    for (size_t i = 0; i < weights.size(); ++i) {
      const float* from = &rows[(start - first + i) * columns];
      for (size_t x = 0; x < columns; ++x) to[x] += weights[i] * from[x];
    }
    to += columns;
  }
  return field;
}

}  // namespace

double spacing_for_noise(double sigma) { return 1.2 * sigma; }

void displace_by_noise(Map& map, RandomStream& random, NoiseBlur blur, Point deviations) {
  const double spacing = spacing_for_noise(blur.sigma);
  const auto [height, width] = map.from;
  const bool is_stacked = blur.repeats_edges && !blur.is_shared;
  const Basis across(map.lattice.width, 0, spacing, width, blur);
  const auto field_from = [&](uint64_t key, int top) {
    return blurred(key, across,
                   Basis(map.lattice.height, top, spacing, height * (1 + is_stacked), blur));
  };
  const uint64_t key = random.bits();
  const std::vector<float> x = field_from(key, 0);
  const std::vector<float> y = blur.is_shared ? x
                               : is_stacked   ? field_from(key, height)
                                              : field_from(random.bits(), 0);
  for (size_t i = 0; i < map.knots.size(); ++i) {
    map.knots[i].weight_x = deviations.x * x[i], map.knots[i].weight_y = deviations.y * y[i];
  }
}

double sigma_within(double sigma, int taps) {
  double sum = 0, squares = 0;
  for (int i = 0; i < taps; ++i) {
    const double offset = (i - (taps - 1) / 2.0) / sigma, weight = std::exp(-offset * offset / 2);
    sum += weight, squares += weight * weight;
  }
  return sum * sum / (2 * std::sqrt(pi) * squares);
}

double largest_normal(RandomStream& random, double count) {
  const double tail = -std::expm1(std::log(1 - random.next()) / count);
  double low = 0, high = 10;
  for (int halving = 0; halving < 30; ++halving) {
    const double middle = (low + high) / 2;
    (std::erfc(middle / sqrt2) > tail ? low : high) = middle;
  }
  return high;
}

}  // namespace augfuse
