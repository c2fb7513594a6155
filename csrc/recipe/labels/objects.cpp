#include "recipe/labels/objects.h"

#include <algorithm>

#include "core/error.h"
#include "recipe/labels/patches.h"
#include "recipe/labels/polygons.h"
#include "recipe/region.h"

namespace augfuse {
namespace {

// Names the field in any error.
template <class Work>
void for_field(const Label& label, int64_t sample, Work work) {
  try {
    work();
  } catch (const std::invalid_argument& error) {
    fail(name_of(label.role), " of sample ", sample, ": ", error.what());
  }
}

// Keypoints of two axes are so many points, whatever they belong to.
bool is_by_object(const Label& label) {
  return label.role != Role::kKeypoints || label.shape.size() > 2;
}

// Its place among those that may tell whether an object is visible.
int rank_of(const Label& label) {
  if (is_boxes(label.role)) return 0;
  if (label.role == Role::kRotatedBoxes) return 1;
  if (label.holds<Polygon>() || label.holds<Patch>()) return label.role == Role::kPolygons ? 2 : 3;
  return !is_by_object(label) ? 6 : label.role == Role::kKeypoints ? 4 : 5;
}

const Label& lead_of(const Labels& labels) {
  return *std::ranges::min_element(labels, {}, rank_of);
}

void require_one_axis_of_objects(const Label& label) {
  if (!label.holds<Row>()) return;
  const size_t axes = shape_of_flags(label.role, label.shape).size();
  const bool is_keypoints = label.role == Role::kKeypoints;
  if (axes == 1 || (is_keypoints && axes == 2)) return;
  fail("the recipe joins or drops objects, so they must have shape ",
       is_keypoints ? "(objects, points, 2 or 3)" : "(objects, columns)", ", but have ",
       to_string(label.shape));
}

void require_a_row_for_each(const Recipe& recipe, const Label& label, const Label& lead) {
  if (!is_by_object(label)) {
    require(!recipe.removes_objects || !is_by_object(lead) || label.count() + lead.objects() == 0,
            "nothing tells which object each belongs to. Give them as (objects, points, 2 or 3)");
  } else if (recipe.aligns_objects || label.role == Role::kObject) {
    require(label.objects() == lead.objects(), "there are ", label.objects(), " for ",
            lead.objects(), " ", name_of(lead.role), ", but each object needs one");
  }
}

void move(const Recipe& recipe, const DrawnSample& sample, Label& label) {
  if (label.holds<Row>()) move_rows(recipe, sample, label);
  if (label.holds<Polygon>()) move_polygons(recipe, sample, label);
  if (label.holds<Patch>()) {
    DrawnSample from_frame = sample;
    start_from(label.frame, from_frame);
    for (Patch& patch : label.all<Patch>()) patch = moved(from_frame, patch);
  }
  if (label.role == Role::kPolygonMasks) {
    std::vector<Patch> masks;
    for (const Polygon& polygon : label.all<Polygon>())
      masks.push_back(drawn(polygon, sample.size));
    label = {Role::kInstances, DType::kUInt8, {}, sample.size, std::move(masks)};
  }
  label.frame = sample.size;
}

// An object that was given without an outline keeps its box.
void tighten(const Recipe& recipe, const Labels& labels, Label& boxes) {
  const Label *polygons = first_with<Polygon>(labels), *masks = first_with<Patch>(labels);
  for (int64_t object = 0; object < boxes.count(); ++object) {
    const Polygon* polygon = polygons ? &polygons->all<Polygon>()[object] : nullptr;
    const Patch* mask = masks ? &masks->all<Patch>()[object] : nullptr;
    Row& box = boxes.all<Row>()[object];
    std::optional<Corners> corners;
    double share = 1;
    if (polygon && polygon->had_area) {
      if (!polygon->rings.empty()) corners = corners_of(*polygon), share = polygon->share;
    } else if (mask && !mask->is_empty()) {
      corners = corners_of(*mask);
    }
    if (!corners) continue;
    set_corners(boxes.role, *corners, box);
    box.visible &= is_large_enough(recipe, *corners, share);
  }
}

Labels moved(const Recipe& recipe, const DrawnSample& sample, Labels labels) {
  for (Label& label : labels) for_field(label, sample.index, [&] { move(recipe, sample, label); });
  if (!recipe.aligns_objects || recipe.stage == Stage::kScaling || labels.empty()) return labels;
  const auto boxes = std::ranges::find_if(labels, is_boxes, &Label::role);
  if (recipe.tightens_boxes && boxes != labels.end()) tighten(recipe, labels, *boxes);
  hide_all_but(recipe, visible_objects(labels), labels);
  return labels;
}

void require_alike(const Label& own, const Label& partners) {
  const auto row_of = [](const Label& label) {
    const bool has_rows = label.holds<Row>() || label.holds<Tensor>();
    return has_rows ? Shape(label.shape.begin() + 1, label.shape.end()) : Shape();
  };
  const bool keeps_type = own.holds<Patch>() || own.holds<Tensor>();
  if (row_of(own) != row_of(partners) || (keeps_type && own.type != partners.type)) {
    fail(name_of(own.role), " of two samples cannot be joined: one has ", own.type,
         " in rows of shape ", to_string(row_of(own)), ", and the other ", partners.type, " in ",
         to_string(row_of(partners)));
  }
}

}  // namespace

void require_sound(const Recipe& recipe, const Labels& labels, int64_t sample) {
  for (const Label& label : labels) {
    recipe.require_whole_image_for(label.role);
    for_field(label, sample, [&] {
      if (recipe.stage != Stage::kMixing) {  // which has what the recipe has made of them
        if (label.holds<Row>()) require_sound_rows(recipe, label);
        if (label.holds<Polygon>()) require_sound_polygons(label);
      }
      if (recipe.works_by_object) require_one_axis_of_objects(label);
    });
  }
  if (!recipe.works_by_object) return;
  for (const Label& label : labels) {
    for_field(label, sample, [&] { require_a_row_for_each(recipe, label, lead_of(labels)); });
  }
}

Labels move_labels(const Recipe& recipe, const DrawnSample& sample, std::span<const Labels> given) {
  std::optional<Labels> all;
  sample.for_each_source([&](const DrawnSample& source) {
    Labels own = moved(recipe, source, given[source.index]);
    all ? join(*all, std::move(own)) : void(all = std::move(own));
  });
  return std::move(*all);
}

void join(Labels& labels, Labels partners) {
  require(std::ranges::equal(labels, partners, {}, &Label::role, &Label::role),
          "samples that are joined must have the same fields");
  for (size_t field = 0; field < labels.size(); ++field) {
    Label &own = labels[field], &other = partners[field];
    // An empty list has no type and no columns of its own.
    const auto was_empty = [](const Label& label) {
      return label.count() == 0 && (label.shape.empty() || label.shape[0] == 0);
    };
    if (was_empty(other) && other.objects() == 0) continue;
    if (was_empty(own)) {
      other.channels_first = own.channels_first;
      own = std::move(other);
      continue;
    }
    require_alike(own, other);
    std::visit(
        [&]<class Item>(std::vector<Item>& items) {
          std::ranges::move(other.all<Item>(), std::back_inserter(items));
        },
        own.items);
    if (own.per_object == 0) own.shape[0] += other.shape[0];
  }
}

std::vector<bool> visible_objects(const Labels& labels) {
  const Label& lead = lead_of(labels);
  std::vector<bool> visible(is_by_object(lead) ? lead.objects() : 0, true);
  for (int64_t object = 0; object < std::ssize(visible); ++object) {
    bool is_seen = true;
    if (lead.holds<Row>()) {
      const auto rows =
          std::span(lead.all<Row>()).subspan(object * lead.per_object, lead.per_object);
      is_seen = std::ranges::any_of(rows, &Row::visible);
    }
    if (lead.holds<Polygon>()) is_seen = lead.all<Polygon>()[object].visible;
    if (lead.holds<Patch>()) is_seen = !lead.all<Patch>()[object].is_empty();
    // A box may keep a corner in the image when all of its object has left.
    for (const Label& label : labels) {
      if (label.holds<Polygon>()) {
        const Polygon& polygon = label.all<Polygon>()[object];
        is_seen &= !polygon.had_area || !polygon.rings.empty();
      } else if (label.holds<Patch>()) {
        const Patch& mask = label.all<Patch>()[object];
        is_seen &= !mask.had_area || !mask.is_empty();
      }
    }
    visible[object] = is_seen;
  }
  return visible;
}

void hide_all_but(const Recipe& recipe, const std::vector<bool>& visible, Labels& labels) {
  if (recipe.drops_hidden) keep_only(visible, labels);
  for (Label& label : labels) {
    for (int64_t i = 0; i < label.count() && label.role != Role::kKeypoints; ++i) {
      const bool is_seen = recipe.drops_hidden || visible[i];
      if (label.holds<Row>()) label.all<Row>()[i].visible &= is_seen;
      if (label.holds<Polygon>()) label.all<Polygon>()[i].visible &= is_seen;
    }
  }
}

void keep_only(const std::vector<bool>& kept, Labels& labels) {
  for (Label& label : labels) {
    if (!is_by_object(label)) continue;
    std::visit(
        [&]<class Item>(std::vector<Item>& items) {
          std::vector<Item> left;
          for (size_t i = 0; i < items.size(); ++i) {
            if (kept[i / label.per_object]) left.push_back(std::move(items[i]));
          }
          items = std::move(left);
        },
        label.items);
    if (label.per_object == 0) label.shape[0] = std::count(kept.begin(), kept.end(), true);
  }
}

}  // namespace augfuse
