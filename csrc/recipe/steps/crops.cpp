// Steps that set the size by cropping and padding.
#include <algorithm>

#include "core/error.h"
#include "recipe/steps/classes.h"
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

AF_STEP(PadIfNeeded) {
  const Field given = fields["size"], multiple = fields["multiple"];
  const Size least = given.is_given() ? given.size() : Size{1, 1};
  const Size unit = multiple.is_given() ? multiple.size() : Size{1, 1};
  enum Position { kCentre, kRandom };
  const int position = fields["position"].choice(
      {"center", "random", "top_left", "top_right", "bottom_left", "bottom_right"});
  const Padding padding = read_padding(fields);
  const auto size_for = [=](Size input) {
    return Size{divide_up(std::max(input.height, least.height), unit.height) * unit.height,
                divide_up(std::max(input.width, least.width), unit.width) * unit.width};
  };
  const auto draw_pad = [=](Draw& draw) {
    const Size size = size_for(draw.size());
    const auto margin = [&](const char* name, int room, bool is_at_the_end) {
      if (position == kRandom) return draw.whole(name, {0, double(room)});
      return position == kCentre ? room / 2 : is_at_the_end * room;
    };
    const int left = margin("left", size.width - draw.size().width, position % 2);
    const int top = margin("top", size.height - draw.size().height, position > 3);
    padding.crop(draw, -left, -top, size);
  };
  return Step{Does::kMovePixels, draw_pad, {}, size_for}.with(padding.fill.rule);
}

// A side shorter than the crop is padded with black.
AF_STEP(CenterCrop) {
  const Size size = fields["size"].size();
  const bool rounds_down = fields["round_down"].flag();
  const auto draw_crop = [=](Draw& draw) {
    const auto start = [=](int extent, int kept) {
      return rounds_down ? (extent - kept) / 2 : central_start(extent, kept);
    };
    Padding().crop(draw, start(draw.size().width, size.width),
                   start(draw.size().height, size.height), size);
  };
  return {Does::kMovePixels, draw_crop, size};
}

struct PaddedCrop {
  Size size;
  Rect margins;
  bool pads_if_needed;
  Padding padding;

  explicit PaddedCrop(Fields& fields) : size(fields["size"].size()) {
    const Field given = fields["padding"];
    margins = given.is_given() ? read_margins(given) : Rect{};
    pads_if_needed = fields["pad_if_needed"].flag();
    padding = read_padding(fields);
  }

  // choose(extent, kept, is_row) gives where it starts along an axis of the padded image.
  template <class Choose>
  Rect placed(Size image, Choose choose) const {
    const Size room = padded(image, margins);
    require(pads_if_needed || (room.height >= size.height && room.width >= size.width),
            "RandomCrop: the crop is ", size, ", but the image with its padding is ", room,
            "; pass pad_if_needed=True");
    const int top = choose(room.height, size.height, true) - margins.top;
    const int left = choose(room.width, size.width, false) - margins.left;
    return {left, top, left + size.width, top + size.height};
  }

  // A side that is too short gains what it lacks at both ends.
  Rect anywhere(Draw& draw) const {
    return placed(draw.size(), [&](int extent, int kept, bool) {
      return draw.random.integer(std::min(extent - kept, 0), std::max(extent - kept, 0));
    });
  }

  // As near to that as the image's edges allow.
  Rect centred_on(Size image, int x, int y) const {
    return placed(image, [&](int extent, int kept, bool is_row) {
      const int start = (is_row ? y + margins.top : x + margins.left) - kept / 2;
      return std::clamp(start, std::min(extent - kept, 0), std::max(extent - kept, 0));
    });
  }

  Step step(std::function<Rect(Draw&)> choose) const {
    const auto draw_crop = [*this, choose](Draw& draw) {
      const Rect rect = choose(draw);
      padding.crop(draw, int(draw.note("left", rect.left)), int(draw.note("top", rect.top)), size);
    };
    return Step{Does::kMovePixels, draw_crop, size}.with(padding.fill.rule);
  }
};

AF_STEP(RandomCrop) {
  constexpr int kMostRedraws = 10;
  const PaddedCrop crop(fields);
  const Field limit = fields["max_class_share"], share = fields["foreground"];
  const double most = limit.is_given() ? limit.number({kTiny, 1}) : 1;
  const double foreground = share.is_given() ? share.number({0, 1}) : 0;
  Step step = crop.step([=](Draw& draw) {
    if (foreground > 0 && draw.random.next() < foreground) {
      if (const auto pixel = draw_foreground_pixel(draw)) {
        return crop.centred_on(draw.size(), pixel->first, pixel->second);
      }
    }
    Rect rect = crop.anywhere(draw);
    for (int turn = 0; turn < kMostRedraws && most < 1; ++turn, rect = crop.anywhere(draw)) {
      if (largest_class_share(draw, rect) <= most) break;
    }
    return rect;
  });
  step.reads_mask = most < 1 || foreground > 0;
  return step;
}

// As DETR (Carion et al., 2020) crops. A side that is too short stays whole.
AF_STEP(RandomSizeCrop) {
  const int least = int(fields["min_size"].integer(1, kMaxSide));
  const int most = int(fields["max_size"].integer(least, kMaxSide));
  const auto draw_crop = [=](Draw& draw) {
    const auto part_of = [&](int extent) {
      const int kept = draw.random.integer(std::min(least, extent), std::min(most, extent));
      return std::pair(draw.random.integer(0, extent - kept), kept);
    };
    const auto [left, width] = part_of(draw.size().width);
    const auto [top, height] = part_of(draw.size().height);
    const Window window{{left}, {top}, {height, width}};
    draw.note_window(window);
    draw.look_through(window);
  };
  return {Does::kMovePixels, draw_crop, {}, [](Size) { return std::nullopt; }};
}

// It may reach past the image, which is then padded with black.
AF_STEP(Crop) {
  const auto start = [&](const char* name) {
    return int(fields[name].integer(-kMaxUnstoredSide, kMaxUnstoredSide));
  };
  const int top = start("top"), left = start("left");
  const Size size{int(fields["height"].integer(1, kMaxSide)),
                  int(fields["width"].integer(1, kMaxSide))};
  return {Does::kMovePixels, [=](Draw& draw) { Padding().crop(draw, left, top, size); }, size};
}

// What RandomCrop becomes in evaluation.
AF_STEP(CentralCrop) {
  const PaddedCrop crop(fields);
  return crop.step([=](Draw& draw) {
    return crop.placed(draw.size(),
                       [](int extent, int kept, bool) { return central_start(extent, kept); });
  });
}

}  // namespace
}  // namespace augfuse
