#include "recipe/labels/arrays.h"

#include <cstring>

#include "core/error.h"
#include "recipe/labels/patches.h"
#include "recipe/labels/polygons.h"

namespace augfuse {
namespace {

Image masks_in(const Tensor& tensor, bool channels_first) {
  Batch one;
  one.append(tensor, {.channels = true, .channels_first = channels_first}, "instances");
  return one[0].first;
}

Label read_masks(const Tensor& given, bool channels_first) {
  require(given.type != DType::kUnsupported, "they must hold real numbers");
  if (given.rank() != 3) {
    fail(
        "the recipe joins or drops objects, so they must have an axis for those beside their "
        "rows and columns, but have shape ",
        to_string(given.shape));
  }
  const Image masks = masks_in(given, channels_first);
  return {Role::kInstances, given.type, {masks.channels}, masks.size, patches_of(masks), 1, 0,
          channels_first};
}

Label read_values(const Tensor& given) {
  require(given.type != DType::kUnsupported, "they must hold real numbers");
  require(given.rank() > 0, "they must have a row for each object, but are one number");
  std::vector<Tensor> rows;
  for (int64_t row = 0; row < given.shape[0]; ++row) rows.push_back(given[row]);
  return {Role::kObject, given.type, given.shape, {}, std::move(rows)};
}

void copy_values(const Tensor& from, char*& to) {
  if (from.rank() == 0) {
    to =
        static_cast<char*>(std::memcpy(to, from.data, info(from.type).size)) + info(from.type).size;
  }
  for (int64_t i = 0; from.rank() && i < from.shape[0]; ++i) copy_values(from[i], to);
}

}  // namespace

Label read_label(Role role, const Rows& given, Size image, int64_t flip, bool channels_first,
                 int64_t sample) try {
  if (role == Role::kInstances) return read_masks(given.values, channels_first);
  if (role == Role::kObject) return read_values(given.values);
  if (role == Role::kPolygons || role == Role::kPolygonMasks)
    return read_polygons(role, given, image);
  return read_rows(role, given, image, flip);
} catch (const std::invalid_argument& error) {
  fail(name_of(role), " of sample ", sample, ": ", error.what());
}

std::vector<Tensor> forms_of(const Label& label, Size size) {
  const auto form = [](DType type, Shape shape) { return Tensor{nullptr, type, shape, {}}; };
  const int64_t count = label.objects();
  if (label.holds<Patch>()) {
    require(count <= kMaxChannels, "it would have ", count, " instance masks, past the limit of ",
            kMaxChannels);
    return {form(label.type, label.channels_first ? Shape{count, size.height, size.width}
                                                  : Shape{size.height, size.width, count})};
  }
  if (label.holds<Polygon>()) {
    return {form(label.type, shape_of_polygons(label)), form(DType::kBool, {count})};
  }
  Shape shape = label.shape;
  if (label.holds<Tensor>() || !shape_of_flags(label.role, shape).empty()) shape[0] = count;
  if (label.holds<Tensor>()) return {form(label.type, shape)};
  return {form(label.type, shape), form(DType::kBool, shape_of_flags(label.role, shape))};
}

void write_label(const Device& device, const Label& label, std::span<const Tensor> arrays) {
  if (label.holds<Row>()) write_rows(label, {arrays[0], arrays[1]});
  if (label.holds<Polygon>()) write_polygons(label, {arrays[0], arrays[1]});
  if (label.holds<Patch>()) {
    write_patches(device, label.all<Patch>(), masks_in(arrays[0], label.channels_first));
  }
  if (label.holds<Tensor>()) {
    char* to = static_cast<char*>(arrays[0].data);
    for (const Tensor& row : label.all<Tensor>()) copy_values(row, to);
  }
}

}  // namespace augfuse
