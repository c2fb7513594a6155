#include "recipe/labels/patches.h"

#include <algorithm>
#include <cmath>

#include "kernels/execute.h"
#include "recipe/fusion.h"
#include "recipe/labels/tracing.h"

namespace augfuse {
namespace {

Image channel_of(const Image& image, int channel) {
  Image plane = image.advanced(channel * image.stride_c);
  plane.channels = 1, plane.stride_c = 1;
  return plane;
}

void run_here(Plan& plan) {
  Threads own_thread;
  execute({own_thread}, plan);
}

// The loops below are for the compiler to turn into vector code.
bool is_zero(const uint8_t* bytes, int64_t count) {
  uint8_t seen = 0;
  for (int64_t i = 0; i < count; ++i) seen |= bytes[i];
  return !seen;
}

void gather_bits(const uint8_t* __restrict bytes, uint8_t* __restrict seen, int64_t count) {
  for (int64_t i = 0; i < count; ++i) seen[i] |= bytes[i];
}

// Of what is not 0 in each channel of a packed image.
std::vector<Rect> bounds_of(const Image& image) {
  constexpr int kFoldedPixels = 32;
  const auto [height, width] = image.size;
  const int element = info(image.type).size;
  const int64_t pixel = image.channels * element, length = pixel * width;
  std::vector<Rect> rects(image.channels, {width, height, 0, 0});
  const auto each_marked = [&](const std::vector<uint8_t>& bytes, auto mark) {
    for (int x = 0; x * pixel < std::ssize(bytes); ++x) {
      for (int c = 0; c < image.channels; ++c) {
        if (!is_zero(&bytes[x * pixel + c * element], element)) mark(rects[c], x);
      }
    }
  };

  std::vector<uint8_t> columns(length), folded(pixel * kFoldedPixels);
  for (int y = 0; y < height; ++y) {
    const auto* row = static_cast<const uint8_t*>(image.advanced(y * image.stride_y).data);
    if (is_zero(row, length)) continue;
    gather_bits(row, columns.data(), length);
    const auto mark_row = [=](Rect& rect, int) {
      rect.top = lesser(rect.top, y), rect.bottom = y + 1;
    };
    if (image.channels == 1) {
      mark_row(rects[0], 0);
      continue;
    }
    std::ranges::fill(folded, 0);
    for (int64_t at = 0; at < length; at += std::ssize(folded)) {
      gather_bits(row + at, folded.data(), std::min(length - at, std::ssize(folded)));
    }
    each_marked(folded, mark_row);
  }
  each_marked(columns,
              [](Rect& rect, int x) { rect.left = lesser(rect.left, x), rect.right = x + 1; });
  return rects;
}

// Whether a pixel may show in several places: in a border's copies, or in a fold.
bool may_repeat_pixels(const Map& map) {
  const bool has_border = map.kind != Map::Kind::kResize && !map.is_quarter_turn;
  return (has_border && map.border != Border::kConstant) || map.kind == Map::Kind::kSpline;
}

// All of the output that can show `rect` of the input.
Rect reach_of(const DrawnSample& sample, Rect rect) {
  bool is_anywhere = false;
  sample.for_each_map([&](const Map& map) { is_anywhere |= may_repeat_pixels(map); });
  if (is_anywhere) return {0, 0, sample.size.width, sample.size.height};
  constexpr double kMargin = 0.1;
  Tracing tracing{outline_of_box({rect.left - kMargin, rect.top - kMargin},
                                 {rect.right + kMargin, rect.bottom + kMargin})};
  tracing.follow(sample);
  tracing.clip(sample.size);
  if (tracing.outline.empty()) return {};
  const auto [low, high] = bounds(tracing.outline);
  return Rect{int(low.x) - 1, int(low.y) - 1, int(high.x) + 2, int(high.y) + 2}.within(sample.size);
}

// The same patches, with their pixels in one upload.
std::vector<Patch> uploaded(Gpu& gpu, std::span<const Patch> patches) {
  std::vector<Patch> copies;
  int64_t elements = 0;
  for (const Patch& patch : patches) {
    const Size size = patch.pixels.size;
    copies.push_back(
        {{nullptr, size.width, 1, 1, size, 1, patch.pixels.type}, patch.left, patch.top});
    elements += int64_t{size.height} * size.width;
  }
  if (elements == 0) return copies;
  const auto lay_out = [&](void* memory) {
    for (Patch& copy : copies) {
      copy.pixels.data = memory;
      memory = copy.pixels.advanced(copy.pixels.size.height * copy.pixels.stride_y).data;
    }
  };
  std::vector<std::byte> parcel(elements * info(patches[0].pixels.type).size);
  lay_out(parcel.data());
  Plan plan;
  for (size_t i = 0; i < patches.size(); ++i) {
    if (!patches[i].is_empty()) plan.add_padded({patches[i].pixels}, 0, 0, {copies[i].pixels}, 0);
  }
  run_here(plan);
  lay_out(const_cast<void*>(gpu.upload(parcel)));
  return copies;
}

}  // namespace

Patch new_patch(Rect rect, DType type) {
  if (rect.is_empty()) return {{.size = {}, .type = type}};
  const Size size = window_on(rect).size;
  std::shared_ptr<std::byte[]> memory(
      new std::byte[size_t(size.height) * size.width * info(type).size]);
  return {{memory.get(), size.width, 1, 1, size, 1, type}, rect.left, rect.top, memory};
}

Patch cropped(Patch patch, Rect part) {
  if (part.is_empty())
    return {.pixels = {.size = {}, .type = patch.pixels.type}, .had_area = patch.had_area};
  patch.pixels = patch.pixels.view(window_on(part));
  patch.left += part.left, patch.top += part.top;
  return patch;
}

Patch trimmed(Patch patch) {
  if (patch.is_empty()) return patch;
  if (!patch.pixels.is_packed()) patch = copied(patch);
  const Rect part = bounds_of(patch.pixels)[0];
  return cropped(std::move(patch), part);
}

Patch copied(const Patch& patch) {
  Patch copy = new_patch(patch.rect(), patch.pixels.type);
  copy.had_area = patch.had_area;
  Plan plan;
  if (!patch.is_empty()) plan.add_padded({patch.pixels}, 0, 0, {copy.pixels}, 0);
  run_here(plan);
  return copy;
}

std::vector<Patch> patches_of(const Image& masks) {
  const bool are_interleaved = masks.channels > 1 && masks.is_packed();
  const std::vector<Rect> rects = are_interleaved ? bounds_of(masks) : std::vector<Rect>();
  std::vector<Patch> patches;
  for (int c = 0; c < masks.channels; ++c) {
    const Patch mask{channel_of(masks, c)};
    patches.push_back(are_interleaved ? cropped(mask, rects[c]) : trimmed(mask));
    patches.back().had_area = !patches.back().is_empty();
  }
  return patches;
}

Patch seen_through(const DrawnSample& sample, const Patch& patch, Rect rect, double fill) {
  Patch seen = new_patch(rect, patch.pixels.type);
  seen.had_area = patch.had_area;
  if (seen.is_empty()) return seen;
  DrawnSample own{sample.index, patch.pixels.size, seen.pixels.size};
  own.actions.emplace_back(
      Map::of_shift(own.input, sample.input, patch.left, patch.top, Border::kConstant));
  sample.for_each_map([&](const Map& map) { own.actions.emplace_back(map); });
  own.actions.emplace_back(Map::of_window(sample.size, window_on(rect)));
  Pass pass = Fusion(own, Role::kInstances, patch.pixels.type, 1).last;
  pass.exact_fill = fill;
  Plan plan;
  plan.add({patch.pixels}, {seen.pixels}, pass);
  run_here(plan);
  return seen;
}

Patch moved(const DrawnSample& sample, const Patch& patch) {
  if (patch.is_empty()) return patch;
  return trimmed(seen_through(sample, patch, reach_of(sample, patch.rect()), 0));
}

void write_patches(const Device& device, std::span<const Patch> patches, const Image& out) {
  const std::vector<Patch> on_gpu =
      device.gpu ? uploaded(*device.gpu, patches) : std::vector<Patch>();
  // Interleaved masks are cleared together, since a pass over one touches the memory of all.
  const bool are_interleaved = out.channels > 1 && out.is_packed();
  Plan clearing, plan;
  if (are_interleaved) clearing.add_fill({out}, 0);
  for (int c = 0; const Patch& patch : device.gpu ? std::span(on_gpu) : patches) {
    const Clip plane{channel_of(out, c++)};
    const Rect all{0, 0, out.size.width, out.size.height};
    const Rect rect = are_interleaved ? patch.rect().within(out.size) : all;
    if (rect.is_empty()) continue;
    patch.is_empty() ? plan.add_fill(plane, 0)
                     : plan.add_padded({patch.pixels}, patch.left - rect.left, patch.top - rect.top,
                                       plane.view(window_on(rect)), 0);
  }
  execute(device, clearing);
  execute(device, plan);
}

}  // namespace augfuse
