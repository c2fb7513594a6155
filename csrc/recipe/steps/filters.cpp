// Steps that blur, sharpen or otherwise look at a pixel's neighbours.
#include <algorithm>
#include <cmath>
#include <set>

#include "recipe/steps/adjustments.h"
#include "recipe/steps/warping.h"

namespace augfuse {
namespace {

constexpr int kMostTaps = 1023, kMostRadius = 63;

AF_STEP(GaussianBlur) {
  const Field kernel = fields["kernel_size"], range = fields["kernel_range"];
  if (kernel.is_given() && range.is_given()) range.refuse("None when kernel_size is given");
  const auto [across, down] = kernel.is_given() ? kernel.size() : Size{1, 1};
  if (across % 2 == 0 || down % 2 == 0 || std::max(across, down) > kMostTaps) {
    kernel.refuse("odd, and at most " + std::to_string(kMostTaps));
  }
  const Interval sizes = range.is_given() ? range.whole_interval(0, kMostTaps) : Interval{};
  const Interval sigmas = fields["sigma"].interval({kTiny});
  const auto draw_blur = [=, radius_x = across / 2, radius_y = down / 2,
                          is_set = kernel.is_given()](Draw& draw) {
    const double sigma = draw.uniform("sigma", sigmas);
    if (is_set) return blur(draw, radius_x, radius_y, sigma);
    const int size = draw.whole("kernel_size", sizes);
    const int radius = size ? size / 2 : int(std::min<double>(3.5 * sigma, kMostTaps / 2));
    blur(draw, radius, radius, sigma);
  };
  return Step{Does::kSetValues, draw_blur}.fixed_if(sigmas.is_point() && sizes.is_point());
}

// It draws one of the odd sizes in a range, and gives its radius to `filter`.
Step odd_size_step(const Field& field, int most_radius, std::function<void(Draw&, int)> filter) {
  const Interval sizes = field.whole_interval(1, 2 * most_radius + 1);
  const Interval radii{std::floor(sizes.least / 2), std::floor((sizes.most - 1) / 2)};
  if (radii.least > radii.most) field.refuse("odd, or a range that holds an odd number");
  const auto draw_size = [=](Draw& draw) {
    const int radius = draw.random.integer(int(radii.least), int(radii.most));
    draw.note("kernel_size", 2 * radius + 1);
    if (radius) filter(draw, radius);
  };
  return Step{Does::kSetValues, draw_size}.fixed_if(radii.is_point());
}

// From the half-width of each row, from the middle outwards.
Effect disc_of(Draw& draw, const std::vector<float>& half_widths) {
  Effect disc{.kind = Effect::Kind::kDisc,
              .radius = int(half_widths.size()) - 1,
              .first = draw.add_numbers(half_widths)};
  for (int y = -disc.radius; y <= disc.radius; ++y)
    disc.count += 2 * int(half_widths[std::abs(y)]) + 1;
  return disc;
}

AF_STEP(BoxBlur) {
  return odd_size_step(fields["kernel_size"], kMostTaps / 2, [](Draw& draw, int radius) {
    if (draw.type() != DType::kUInt8 || radius > kMostByteRadius) {
      const std::vector<float> weights(radius + 1, 1.0f / (2 * radius + 1));
      return draw.add(convolution_of(draw, weights, weights));
    }
    Effect square = disc_of(draw, std::vector<float>(radius + 1, radius));
    square.is_square = true;
    draw.add(square);
  });
}

AF_STEP(MedianBlur) {
  return odd_size_step(fields["kernel_size"], kMostByteRadius, [](Draw& draw, int radius) {
    draw.add(Effect{.kind = Effect::Kind::kMedian, .radius = radius});
  });
}

struct Tap {
  int x, y;
  double weight;
};

void sum_taps(Draw& draw, const std::vector<Tap>& taps) {
  Effect sum{.first = draw.add_numbers({})};
  for (const auto [x, y, weight] : taps) {
    if (weight == 0) continue;
    draw.note_row("taps", {double(x), double(y), weight});
    draw.add_numbers(std::array{float(x), float(y), float(weight)});
    sum.radius = std::max({sum.radius, std::abs(x), std::abs(y)}), ++sum.count;
  }
  draw.add(sum);
}

// An integer type saturates by itself.
void clamp_to_levels(Draw& draw) {
  const auto [black, white] = draw.levels();
  if (draw.has_integers() && black == info(draw.type()).lowest &&
      white == info(draw.type()).highest)
    return;
  draw.add(Line{1, 0, black, white});
}

AF_STEP(MotionBlur) {
  const Interval angles = fields["angle"].interval({-3600, 3600}),
                 directions = fields["direction"].interval({-1, 1});
  const bool shifts = fields["shift"].flag();
  const auto smear = [=](Draw& draw, int radius) {
    const double angle = radians(draw.uniform("angle", angles)),
                 bias = draw.uniform("direction", directions);
    const double start = -radius * (1 - std::max(bias, 0.0)),
                 end = radius * (1 + std::min(bias, 0.0));
    const Interval offsets{shifts * -radius / 2.0, shifts * radius / 2.0};
    const double dx = draw.uniform("shift_x", offsets), dy = draw.uniform("shift_y", offsets);
    const auto pixel = [=](double at) {
      return std::min(nearest_pixels(radius + at), 2 * radius) - radius;
    };
    std::set<std::pair<int, int>> line;
    for (int i = 0; i <= 2 * radius; ++i) {
      const double along = start + (end - start) * i / (2 * radius);
      line.emplace(pixel(along * std::sin(angle) + dy), pixel(along * std::cos(angle) + dx));
    }
    std::vector<Tap> taps;
    for (const auto& [y, x] : line) taps.push_back({x, y, 1.0 / line.size()});
    sum_taps(draw, taps);
  };
  Step step = odd_size_step(fields["kernel_size"], kMostRadius, smear);
  step.is_fixed &= angles.is_point() && directions.is_point() && !shifts;
  return step;
}

AF_STEP(Defocus) {
  const Interval radii = fields["radius"].whole_interval(1, kMostRadius);
  const Interval sigmas = fields["alias_blur"].interval({kTiny});
  const auto draw_disc = [=](Draw& draw) {
    const int radius = draw.whole("radius", radii), soft_radius = radius > 8 ? 2 : 1;
    std::vector<float> half_widths;
    for (int y = 0; y <= radius; ++y)
      half_widths.push_back(int(std::sqrt(radius * radius - y * y)));
    draw.add(disc_of(draw, half_widths));
    blur(draw, soft_radius, soft_radius, draw.uniform("alias_blur", sigmas));
  };
  return Step{Does::kSetValues, draw_disc}.fixed_if(radii.is_point() && sigmas.is_point());
}

// The image moves `alpha` of the way to what a kernel of 3x3 makes of it.
Step small_kernel_step(Fields& fields, const char* name,
                       std::array<double, 9> (*kernel_of)(double)) {
  const Interval alphas = fields["alpha"].interval({0, 1}),
                 amounts = fields[name].interval({0, 1e6});
  const auto draw_kernel = [=](Draw& draw) {
    const double alpha = draw.uniform("alpha", alphas);
    std::vector<Tap> taps;
    for (int i = 0; const double weight : kernel_of(draw.uniform(name, amounts))) {
      taps.push_back({i % 3 - 1, i / 3 - 1, alpha * weight + (i == 4) * (1 - alpha)});
      ++i;
    }
    sum_taps(draw, taps);
    clamp_to_levels(draw);
  };
  return Step{Does::kAdjustValues, draw_kernel}.fixed_if(alphas.is_point() && amounts.is_point());
}

AF_STEP(Sharpen) {
  return small_kernel_step(fields, "lightness", [](double lightness) {
    return std::array<double, 9>{-1, -1, -1, -1, 8 + lightness, -1, -1, -1, -1};
  });
}

AF_STEP(Emboss) {
  return small_kernel_step(fields, "strength", [](double s) {
    return std::array<double, 9>{-1 - s, -s, 0, -s, 1, s, 0, s, 1 + s};
  });
}

AF_STEP(RandomAdjustSharpness) {
  const Interval factors = fields["sharpness_factor"].interval({0, 1e6});
  const auto draw_factor = [=](Draw& draw) {
    adjust_sharpness(draw, draw.within("sharpness_factor", factors));
  };
  return Step{Does::kAdjustValues, draw_factor}.fixed_if(factors.is_point());
}

AF_STEP(CLAHE) {
  const Interval limits = fields["clip_limit"].interval({kTiny, 1e6});
  const Field grid = fields["tile_grid_size"];
  const auto [across, down] = grid.size();
  if (std::max(across, down) > 64) grid.refuse("at most 64 a side");
  const auto draw_limit = [=, tiles = Size{down, across}](Draw& draw) {
    draw.add(Measurement{.statistic = Statistic::kTileEqualizers,
                         .levels = draw.levels(),
                         .tiles = tiles,
                         .clip_limit = float(draw.uniform("clip_limit", limits))});
    draw.add(Effect{.kind = Effect::Kind::kClahe});
  };
  return Step{Does::kAdjustValues, draw_limit}
      .with(grey_or_rgb(fields))
      .fixed_if(limits.is_point());
}

// Of luma and of chroma, at a quality of 50 (ITU-T T.81, tables K.1 and K.2).
std::array<float, 128> quantisers_for(int quality) {
  // clang-format off
  constexpr int kLuma[] = {16, 11, 10, 16,  24,  40,  51,  61,   12, 12, 14, 19,  26,  58,  60,  55,
                           14, 13, 16, 24,  40,  57,  69,  56,   14, 17, 22, 29,  51,  87,  80,  62,
                           18, 22, 37, 56,  68, 109, 103,  77,   24, 35, 55, 64,  81, 104, 113,  92,
                           49, 64, 78, 87, 103, 121, 120, 101,   72, 92, 95, 98, 112, 100, 103,  99};
  // clang-format on
  constexpr int kChromaCorner[4][4] = {
      {17, 18, 24, 47}, {18, 21, 26, 66}, {24, 26, 56, 99}, {47, 66, 99, 99}};
  const int percent = quality < 50 ? 5000 / quality : 200 - 2 * quality;
  const auto scaled = [=](int step) {
    return float(std::clamp((step * percent + 50) / 100, 1, 255));
  };
  std::array<float, 128> steps;
  for (int i = 0; i < 64; ++i) {
    steps[i] = scaled(kLuma[i]);
    steps[64 + i] = scaled(i / 8 < 4 && i % 8 < 4 ? kChromaCorner[i / 8][i % 8] : 99);
  }
  return steps;
}

AF_STEP(JPEG) {
  const Interval qualities = fields["quality"].whole_interval(1, 100);
  const bool is_bgr = fields["bgr"].flag();
  const auto draw_quality = [=](Draw& draw) {
    const int first = draw.add_numbers(quantisers_for(draw.whole("quality", qualities)));
    draw.add(Effect{.kind = Effect::Kind::kJpegPlanes,
                    .is_bgr = is_bgr,
                    .first = first,
                    .levels = draw.levels()});
  };
  return Step{Does::kAdjustValues, draw_quality}
      .with(grey_or_rgb(fields))
      .fixed_if(qualities.is_point());
}

// As OpenCV resizes by a factor: by nearest it takes the pixel at the start of each, not its
// centre.
Map resized_by(Size from, Size to, Point pitch, Interpolation interpolation) {
  Map map = Resizing{interpolation, false}.map(from, to);
  const auto start = [=](double step) {
    return interpolation == Interpolation::kNearest ? 1e-4 - 0.5 : (step - 1) / 2;
  };
  map.affine = {pitch.x, 0, start(pitch.x), 0, pitch.y, start(pitch.y)};
  map.has_own_affine = true;
  return map;
}

AF_STEP(RandomLowResolution) {
  const Interval scales = fields["scale"].interval({kTiny, 1});
  const Field names = fields["interpolation"], antialias = fields["antialias"];
  std::vector<Interpolation> kinds{Interpolation::kBilinear};
  if (names.is_given()) kinds = Choices<Interpolation>(names, read_warp_interpolation).options;
  if (kinds.size() > 2) names.refuse("one word, or one for the way down and one for the way up");
  const bool antialiases = !antialias.is_given() || antialias.flag();
  const auto draw_low = [=](Draw& draw) {
    const double scale = draw.uniform("scale", scales);
    const Size size = draw.size();
    const Size low{std::max(nearest_pixels(scale * size.height), 1),
                   std::max(nearest_pixels(scale * size.width), 1)};
    if (low == size) return;
    const double down = 1 / std::max(scale, 1e-5);
    const Point up{double(low.width) / size.width, double(low.height) / size.height};
    draw.add(ImageMap{antialiases ? Resizing{kinds.front()}.map(size, low)
                                  : resized_by(size, low, {down, down}, kinds.front())});
    draw.add(ImageMap{antialiases ? Resizing{kinds.back()}.map(low, size)
                                  : resized_by(low, size, up, kinds.back())});
  };
  return Step{Does::kSetValues, draw_low}.fixed_if(scales.is_point());
}

}  // namespace
}  // namespace augfuse
