#include "recipe/company.h"

#include <algorithm>

#include "recipe/labels/patches.h"
#include "recipe/labels/rows.h"
#include "recipe/labels/tracing.h"
#include "recipe/region.h"

namespace augfuse {
namespace {

// SplitMix64's finaliser, which gives no two ids the same number.
uint64_t hash_of(uint64_t key, int64_t id) {
  uint64_t bits = key + uint64_t(id) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// The images of a mosaic do not overlap, so each shows where it is not the fill.
void lay_over(const Patch& part, double fill, const Patch& under) {
  const uint64_t fill_bits = element_bits(fill, part.pixels.type);
  for_each_element(part, [&]<class T>(int x, int y, T value) {
    if (value != T(fill_bits)) *under.pixels.at<T>(y - under.top, x - under.left) = value;
  });
}

}  // namespace

std::array<int64_t, kCanvasParts - 1> Company::partners_of(int64_t row, uint64_t key) const {
  std::array<int64_t, kCanvasParts - 1> partners;
  std::vector<std::pair<uint64_t, int64_t>> lowest;  // hashes and rows, in order
  for (int64_t other = 0; other < std::ssize(members); ++other) {
    const Member& member = members[other];
    if (!member.may_be_partner || member.id == members[row].id) continue;
    const uint64_t hash = hash_of(key, member.id);
    const auto place = std::ranges::lower_bound(lowest, std::pair(hash, int64_t{0}));
    if (place != lowest.end() && place->first == hash) continue;  // a repeat of that id
    lowest.insert(place, {hash, other});
    if (lowest.size() > partners.size()) lowest.pop_back();
  }
  for (size_t i = 0; i < partners.size(); ++i) {
    partners[i] = lowest.empty() ? row : lowest[i % lowest.size()].second;
  }
  return partners;
}

std::vector<std::pair<Point, Point>> Company::boxes_in(const DrawnSample& sample) const {
  std::vector<std::pair<Point, Point>> found;
  sample.for_each_source([&](const DrawnSample& source) {
    const Label* const boxes = members[source.index].boxes;
    for (int64_t number = 0; boxes && number < boxes->count(); ++number) {
      const Row& box = boxes->all<Row>()[number];
      const auto [a, b] = corners_of(boxes->role, box);
      Tracing tracing{outline_of_box(a, b), "box", size_t(number)};
      tracing.follow(source);
      tracing.clip(source.size);
      if (!box.visible || tracing.is_hidden || area(tracing.outline) == 0) continue;
      const auto [low, high] = bounds(tracing.outline);
      found.push_back({{low.x + 0.5, low.y + 0.5}, {high.x + 0.5, high.y + 0.5}});
    }
  });
  return found;
}

std::optional<Patch> Company::mask_in(const DrawnSample& sample, Rect rect) const {
  std::optional<Patch> seen;
  sample.for_each_source([&](DrawnSample source) {
    const std::optional<Image>& mask = members[source.index].mask;
    if (!mask) return;
    require(mask->channels == 1, "RandomCrop reads a mask of one channel, but this has ",
            mask->channels);
    require(!seen || seen->pixels.type == mask->type, "masks that are joined must have one type");
    start_from(mask->size, source);
    Patch part = seen_through(source, {*mask}, rect, mask_fill);
    seen ? lay_over(part, mask_fill, *seen) : void(seen = std::move(part));
  });
  return seen;
}

}  // namespace augfuse
