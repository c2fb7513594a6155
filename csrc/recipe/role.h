// How a field of a sample follows its image.
#pragma once

#include <array>
#include <string_view>

#include "core/error.h"

namespace augfuse {

enum class Role {
  kImage,      // through every step
  kMask,       // by nearest, through the geometry alone
  kInstances,  // a mask for each object, with 0 beyond a border
  kMap,        // interpolated, through the geometry alone
  kKeypoints,
  kXyxy,  // boxes, in three formats
  kXywh,
  kCxcywh,
  kVisible,  // a flag for each row of the field just before it
  // Only a list of samples takes these.
  kRotatedBoxes,
  kPolygons,
  kPolygonMasks,  // polygons that come back as instance masks
  kObject,        // values that follow their object
  // Of a volume.
  kSpacing,
  kForeground,  // it is only read
};

// A binding takes a role as an index into these.
inline constexpr std::array<std::string_view, 15> kRoleNames = {
    "image",    "mask",          "instances", "map",     "keypoints",
    "xyxy",     "xywh",          "cxcywh",    "visible", "rotated_boxes",
    "polygons", "polygon_masks", "object",    "spacing", "foreground"};

inline Role role_at(int64_t index) {
  require(index >= 0 && index < std::ssize(kRoleNames), "there is no role ", index);
  return static_cast<Role>(index);
}

inline bool has_pixels(Role role) { return role <= Role::kMap; }
inline bool holds_classes(Role role) { return role == Role::kMask || role == Role::kInstances; }
inline bool is_boxes(Role role) { return role >= Role::kXyxy && role <= Role::kCxcywh; }
inline bool has_flags(Role role) {
  return is_boxes(role) || role == Role::kKeypoints || role == Role::kRotatedBoxes ||
         role == Role::kPolygons;
}
inline std::string_view name_of(Role role) {
  if (role == Role::kObject) return "box_labels or another field of objects";
  return is_boxes(role) ? "boxes" : kRoleNames[int(role)];
}

}  // namespace augfuse
