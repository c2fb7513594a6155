#include "recipe/steps/classes.h"

#include <algorithm>
#include <unordered_map>

#include "recipe/company.h"
#include "recipe/mask_runs.h"

namespace augfuse {
namespace {

std::optional<Patch> mask_in(const Draw& draw, Rect rect) {
  return draw.company ? draw.company->mask_in(draw.so_far(), rect.within(draw.size()))
                      : std::nullopt;
}

uint64_t unlabelled_bits(const Draw& draw, const Patch& mask) {
  return element_bits(draw.company->mask_fill, mask.pixels.type);
}

}  // namespace

double largest_class_share(const Draw& draw, Rect crop) {
  const std::optional<Patch> mask = mask_in(draw, crop);
  if (!mask) return 0;
  const uint64_t unlabelled = unlabelled_bits(draw, *mask);
  std::array<int64_t, 256> small = {};
  std::unordered_map<uint64_t, int64_t> others;
  int64_t total = 0, most = 0;
  for_each_run(mask->pixels, [&](uint64_t bits, int, int first, int end) {
    if (bits == unlabelled && unlabelled != 0) return;
    total += end - first;
    most = std::max(most, (bits < small.size() ? small[bits] : others[bits]) += end - first);
  });
  return total ? double(most) / total : 1;
}

std::optional<std::pair<int, int>> draw_foreground_pixel(Draw& draw) {
  const std::optional<Patch> mask = mask_in(draw, {0, 0, draw.size().width, draw.size().height});
  if (!mask) return std::nullopt;
  const uint64_t unlabelled = unlabelled_bits(draw, *mask);
  const auto for_each_foreground_run = [&](auto body) {
    for_each_run(mask->pixels, [&](uint64_t bits, int y, int first, int end) {
      if (bits != 0 && bits != unlabelled) body(y, first, end - first);
    });
  };
  int64_t total = 0;
  for_each_foreground_run([&](int, int, int length) { total += length; });
  int64_t before = int64_t(draw.random.next() * total);
  std::optional<std::pair<int, int>> pixel;
  for_each_foreground_run([&](int y, int first, int length) {
    if (before >= 0 && before < length) pixel = {first + int(before), y};
    before -= length;
  });
  return pixel;
}

}  // namespace augfuse
