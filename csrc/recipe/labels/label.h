// A field of one sample that is read and moved on the host: coordinates, the masks of its objects,
// or values that follow those. Positions are of pixel centres, but in a `Row` as the user has them.
#pragma once

#include <memory>
#include <variant>

#include "core/tensor.h"
#include "recipe/labels/outline.h"
#include "recipe/role.h"

namespace augfuse {

// A keypoint, a box or a rotated box.
struct Row {
  std::array<double, 8> values;
  bool visible;
};

// It covers what any of its rings does.
struct Polygon {
  std::vector<Outline> rings;
  bool visible = true;
  bool had_area = false;  // as it was given
  double share = 1;       // of that, which is left
};

// The part of a mask outside which it is 0, so that an object costs only as much as its area.
struct Patch {
  Image pixels;  // of one channel
  int left = 0, top = 0;
  std::shared_ptr<std::byte[]> memory = {};  // unless they lie in the caller's array
  bool had_area = false;

  bool is_empty() const { return pixels.size.height == 0; }
  Rect rect() const { return {left, top, left + pixels.size.width, top + pixels.size.height}; }
};

struct Label {
  Role role;
  DType type;
  Shape shape;  // as given, but that masks have their objects first
  Size frame;   // of the image that it belongs to, or for masks their own
  std::variant<std::vector<Row>, std::vector<Polygon>, std::vector<Patch>, std::vector<Tensor>>
      items;
  int64_t per_object = 1;  // so many items
  int64_t flip = 0;        // which of the recipe's keypoint flips it takes
  bool channels_first = true;

  template <class Item>
  std::vector<Item>& all() {
    return std::get<std::vector<Item>>(items);
  }
  template <class Item>
  const std::vector<Item>& all() const {
    return std::get<std::vector<Item>>(items);
  }
  template <class Item>
  bool holds() const {
    return std::holds_alternative<std::vector<Item>>(items);
  }
  int64_t count() const {
    return std::visit([](const auto& each) { return std::ssize(each); }, items);
  }
  int64_t objects() const { return per_object ? count() / per_object : shape[0]; }
};

using Labels = std::vector<Label>;  // of one sample

}  // namespace augfuse
