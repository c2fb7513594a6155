#include "recipe/labels/pasting.h"

#include <algorithm>

#include "core/random.h"
#include "recipe/labels/patches.h"
#include "recipe/labels/polygons.h"

namespace augfuse {
namespace {

struct Stencil {
  Size size;
  std::vector<uint8_t> bytes = std::vector<uint8_t>(size_t(size.height) * size.width);
  Rect reach = {size.width, size.height, 0, 0};

  uint8_t& at(int x, int y) { return bytes[size_t(y) * size.width + x]; }

  void add(const Patch& mask) {
    for_each_element(mask, [first = bytes.data(), width = size_t(size.width)](
                               int x, int y, auto value) { first[y * width + x] |= value != 0; });
    const Rect rect = mask.rect();
    reach = {std::min(reach.left, rect.left), std::min(reach.top, rect.top),
             std::max(reach.right, rect.right), std::max(reach.bottom, rect.bottom)};
  }

  // Returns the share of the mask that is left.
  double take_from(Patch& mask) {
    const Rect rect = mask.rect();
    if (rect.right <= reach.left || rect.left >= reach.right || rect.bottom <= reach.top ||
        rect.top >= reach.bottom) {
      return 1;
    }
    Patch rest = copied(mask);
    int before = 0, after = 0;
    for_each_element(
        rest, [&, first = bytes.data(), width = size_t(size.width)](int x, int y, auto& value) {
          before += value != 0;
          value = first[y * width + x] ? 0 : value;
          after += value != 0;
        });
    if (after == before) return 1;
    mask = trimmed(std::move(rest));
    return double(after) / before;
  }
};

// From the first field of instance masks, or else of polygons.
std::vector<Patch> masks_of(const Labels& labels, Size frame) {
  if (const Label* masks = first_with<Patch>(labels)) return masks->all<Patch>();
  std::vector<Patch> masks;
  if (const Label* polygons = first_with<Polygon>(labels)) {
    for (const Polygon& polygon : polygons->all<Polygon>()) masks.push_back(drawn(polygon, frame));
  }
  return masks;
}

// As many draws as there are candidates, with replacement, which picks about two in three.
std::vector<bool> picked(uint64_t key, const std::vector<bool>& visible,
                         const std::vector<Patch>& masks) {
  std::vector<size_t> candidates;
  for (size_t object = 0; object < masks.size(); ++object) {
    if (visible[object] && !masks[object].is_empty()) candidates.push_back(object);
  }
  RandomStream random(key, 0);
  std::vector<bool> chosen(masks.size());
  for (size_t turn = 0; turn < candidates.size(); ++turn) {
    chosen[candidates[random.integer(0, int(candidates.size()) - 1)]] = true;
  }
  return chosen;
}

void cover_keypoints(Stencil& stencil, Label& keypoints) {
  for (Row& row : keypoints.all<Row>()) {
    if (!row.visible) continue;
    const int x = nearest_pixel(float(row.values[0]), stencil.size.width);
    const int y = nearest_pixel(float(row.values[1]), stencil.size.height);
    if (stencil.at(x, y)) hide_keypoint(keypoints, row);
  }
}

void cover_polygons(Stencil& stencil, Label& polygons) {
  for (Polygon& polygon : polygons.all<Polygon>()) {
    Patch mask = drawn(polygon, stencil.size);
    if (stencil.take_from(mask) < 1) polygon.rings = rings_around(mask);
  }
}

// Returns which objects are still visible.
std::vector<bool> cover(const Recipe& recipe, Stencil& stencil, Labels& labels) {
  std::vector<bool> visible = visible_objects(labels);
  std::vector<Patch> masks = masks_of(labels, stencil.size);
  const auto boxes = std::ranges::find_if(labels, is_boxes, &Label::role);
  for (size_t object = 0; object < masks.size(); ++object) {
    const double share = stencil.take_from(masks[object]);
    if (share == 1) continue;
    const Corners corners = corners_of(masks[object]);
    visible[object] = visible[object] && share > 0 && is_large_enough(recipe, corners, share);
    if (boxes != labels.end()) set_corners(boxes->role, corners, boxes->all<Row>()[object]);
  }
  const Label* const first_masks = first_with<Patch>(labels);
  for (Label& label : labels) {
    if (label.role == Role::kKeypoints) cover_keypoints(stencil, label);
    if (label.holds<Polygon>()) cover_polygons(stencil, label);
    if (&label == first_masks) {
      label.items = masks;
    } else if (label.holds<Patch>()) {
      for (Patch& mask : label.all<Patch>()) stencil.take_from(mask);
    }
  }
  return visible;
}

}  // namespace

std::vector<uint8_t> paste_objects(const Recipe& recipe, uint64_t key, Size frame, Labels partners,
                                   Labels& labels) {
  const std::vector<Patch> masks = masks_of(partners, frame);
  if (masks.empty()) return {};
  const std::vector<bool> chosen = picked(key, visible_objects(partners), masks);
  Stencil stencil{frame};
  for (size_t object = 0; object < masks.size(); ++object) {
    if (chosen[object]) stencil.add(masks[object]);
  }
  if (stencil.reach.is_empty()) return {};

  hide_all_but(recipe, cover(recipe, stencil, labels), labels);
  keep_only(chosen, partners);
  join(labels, std::move(partners));
  return std::move(stencil.bytes);
}

}  // namespace augfuse
