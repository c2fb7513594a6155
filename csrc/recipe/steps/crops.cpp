// Steps that set the size by cropping and padding.
#include <algorithm>

#include "core/error.h"
#include "recipe/steps/padding.h"

namespace augfuse {

void Padding::crop(Draw& draw, int left, int top, Size size) const {
  // Cropping first spares the steps before it, and the decoder, all that is not seen.
  const auto seen = [&](int start, int length, int extent) {
    const bool is_inside = start >= 0 && start + length <= extent;
    if (!is_inside && border >= Border::kReflect) return std::pair(0, extent);
    const int first = std::clamp(start, 0, extent - 1);
    return std::pair(first, std::clamp(start + length, first + 1, extent) - first);
  };
  const auto [x, width] = seen(left, size.width, draw.size().width);
  const auto [y, height] = seen(top, size.height, draw.size().height);
  draw.look_through({{x}, {y}, {height, width}});
  if (x == left && y == top && draw.size() == size) return;
  Map map = Map::of_shift(draw.size(), size, x - left, y - top, border);
  map.set_fill(draw.values_of(fill));
  draw.add(std::move(map));
}

namespace {

Padding read_padding(Fields& fields) {
  constexpr Border kBorders[] = {Border::kConstant, Border::kReplicate, Border::kMirror,
                                 Border::kReflect};
  const Fill fill(fields["fill"]);
  return {fill,
          kBorders[fields["padding_mode"].choice({"constant", "edge", "reflect", "symmetric"})]};
}

// How far each edge moves outwards.
Rect read_margins(const Field& field) {
  const int count = field.count();
  if (count != 1 && count != 2 && count != 4) {
    field.refuse("one number, (sideways, upwards and downwards) or (left, top, right, bottom)");
  }
  const auto margin = [&](int i) { return int(field.item(i % count).integer(0, kMaxSide)); };
  return {margin(0), margin(1), margin(2), margin(3)};
}

Size padded(Size size, Rect margins) {
  return {size.height + margins.top + margins.bottom, size.width + margins.left + margins.right};
}

int central_start(int extent, int kept) {
  return kept <= extent ? nearest_pixels((extent - kept) / 2.0) : -((kept - extent) / 2);
}

AF_STEP(Pad) {
  const Rect margins = read_margins(fields["padding"]);
  const Padding padding = read_padding(fields);
  const auto size_for = [=](Size input) { return padded(input, margins); };
  const auto draw_pad = [=](Draw& draw) {
    const Size size = size_for(draw.size());
    require(size.can_be_stored(), "Pad makes it ", size, ", past the limit of ", kMaxSide,
            " pixels a side");
    padding.crop(draw, -margins.left, -margins.top, size);
  };
  return Step{Does::kMovePixels, draw_pad, {}, size_for}.with(padding.fill.rule);
}

// A side shorter than the crop is padded with black.
AF_STEP(CenterCrop) {
  const Size size = fields["size"].size();
  const auto draw_crop = [=](Draw& draw) {
    const auto [height, width] = draw.size();
    Padding().crop(draw, central_start(width, size.width), central_start(height, size.height),
                   size);
  };
  return {Does::kMovePixels, draw_crop, size};
}

Step padded_crop(Fields& fields, bool is_random) {
  const Size size = fields["size"].size();
  const Field given = fields["padding"];
  const Rect margins = given.is_given() ? read_margins(given) : Rect{};
  const bool pads_if_needed = fields["pad_if_needed"].flag();
  const Padding padding = read_padding(fields);

  const auto draw_crop = [=](Draw& draw) {
    const Size room = padded(draw.size(), margins);
    require(pads_if_needed || (room.height >= size.height && room.width >= size.width),
            "RandomCrop: the crop is ", size, ", but the image with its padding is ", room,
            "; pass pad_if_needed=True");
    // A side that is too short gains what it lacks at both ends.
    const auto start = [&](int extent, int kept) {
      if (!is_random) return central_start(extent, kept);
      return draw.random.integer(std::min(extent - kept, 0), std::max(extent - kept, 0));
    };
    const int top = int(draw.note("top", start(room.height, size.height) - margins.top));
    const int left = int(draw.note("left", start(room.width, size.width) - margins.left));
    padding.crop(draw, left, top, size);
  };
  return Step{Does::kMovePixels, draw_crop, size}.with(padding.fill.rule);
}

AF_STEP(RandomCrop) { return padded_crop(fields, true); }

// What RandomCrop becomes in evaluation.
AF_STEP(CentralCrop) { return padded_crop(fields, false); }

}  // namespace
}  // namespace augfuse
