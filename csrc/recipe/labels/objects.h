// A sample's labels taken together. Row i of each speaks of object i, so they are joined, bounded
// anew and dropped as one.
#pragma once

#include "recipe/labels/rows.h"

namespace augfuse {

// Throws unless the recipe can take them, also as a partner's.
void require_sound(const Recipe& recipe, const Labels& labels, int64_t sample);

// `given` has the labels of every sample that this one may show.
Labels move_labels(const Recipe& recipe, const DrawnSample& sample, std::span<const Labels> given);

// Appends the objects of a partner.
void join(Labels& labels, Labels partners);
// By the first field of boxes, or else by whichever field tells best.
std::vector<bool> visible_objects(const Labels& labels);
// Gives all fields the flags of `visible`, or drops the others if the recipe asks for that.
void hide_all_but(const Recipe& recipe, const std::vector<bool>& visible, Labels& labels);
void keep_only(const std::vector<bool>& kept, Labels& labels);

// The first that holds such items. Null if there is none.
template <class Item, class AnyLabels>
auto* first_with(AnyLabels& labels) {
  const auto found = std::ranges::find_if(labels, &Label::holds<Item>);
  return found == labels.end() ? nullptr : &*found;
}

inline Corners corners_of(const Patch& patch) {
  const Rect rect = patch.rect();
  return {{double(rect.left), double(rect.top)}, {double(rect.right), double(rect.bottom)}};
}

}  // namespace augfuse
