#include "recipe/fusion.h"

#include <utility>

#include "core/error.h"

namespace augfuse {
namespace {

// Picks the input pixel under each output pixel's centre. The nudge, half the least gap between a
// centre and an edge, settles exact ties upwards. Past about 2000 px, float32 can still pick the
// neighbour of a centre that lies within 1/1000 px of an edge.
Map nearest_resize(Size from, Size to) {
  Map map = Map::of_resize(from, to);
  map.affine.x0 += 0.25 / to.width;
  map.affine.y0 += 0.25 / to.height;
  map.interpolation = Interpolation::kNearest;
  return map;
}

// Whether `first` keeps all of its input, and pads it as `next` would. One map then does for both.
bool only_pads_for(const Map& first, const Map& next) {
  const auto is_kept = [&](Point input) {
    const Point output = first.affine.inverse()(input);
    return output.x >= 0 && output.y >= 0 && output.x < first.to.width &&
           output.y < first.to.height;
  };
  return first.is_whole_shift && next.kind == Map::Kind::kAffine && !next.is_quarter_turn &&
         first.border == Border::kConstant && next.border == Border::kConstant &&
         first.fill == next.fill && first.fill_colour == next.fill_colour && is_kept({0, 0}) &&
         is_kept({first.from.width - 1.0, first.from.height - 1.0});
}

// The output pixels of a bilinear resize that can tell the input's [first, end) from a fill.
std::pair<int, int> touched_by(int first, int end, int from, int to) {
  const double scale = double(to) / from, reach = std::max(scale, 1.0) + 1;
  return {int(std::max(first * scale - reach, 0.0)),
          int(std::min<double>(end * scale + reach + 1, to))};
}

// If `pass` only pads, and much of what `resize` makes of that is the fill: the rest.
std::optional<Rect> more_than_padding(const Pass& pass, const Map& resize) {
  if (pass.maps().size() != 1 || !pass.operations.empty() || !resize.to.can_be_stored()) return {};
  const Map& pad = pass.maps()[0];
  if (!pad.is_whole_shift || pad.border != Border::kConstant) return {};
  const Window padded{{int(pad.affine.x0), int(pad.affine.xx)},
                      {int(pad.affine.y0), int(pad.affine.yy)},
                      pass.size};
  const Rect image = padded.sees({0, 0, pad.from.width, pad.from.height}).within(pass.size);
  if (image.is_empty()) return {};
  const auto [left, right] = touched_by(image.left, image.right, pass.size.width, resize.to.width);
  const auto [top, bottom] =
      touched_by(image.top, image.bottom, pass.size.height, resize.to.height);
  const bool is_worth_a_pass =
      double(right - left) * (bottom - top) < 0.8 * resize.to.width * resize.to.height;
  return is_worth_a_pass ? std::optional(Rect{left, top, right, bottom}) : std::nullopt;
}

// The input pixels that a window on a bilinear resize reads, and as many beside them as the
// widest load of a kernel can take in.
Rect read_for(const Rect& output, Size from, Size to) {
  const auto [left, right] = touched_by(output.left, output.right, to.width, from.width);
  const auto [top, bottom] = touched_by(output.top, output.bottom, to.height, from.height);
  constexpr int kWidestLoad = 64;
  return Rect{left - kWidestLoad, top, right + kWidestLoad, bottom}.within(from);
}

// Whether the first of these actions that is not free will start a pass.
bool start_with_a_pass(std::span<const Action> actions) {
  for (const Action& action : actions) {
    if (std::holds_alternative<PixelOp>(action)) return false;
    const Map* map = std::get_if<Map>(&action);
    if (map ? map->kind != Map::Kind::kWindow && map->kind != Map::Kind::kHoles
            : !std::holds_alternative<Change>(action))
      return true;
  }
  return false;
}

// Without antialiasing, a warp reads only what it needs. The resizer reads whole rows, but in
// integers, which is quicker until it would skip most of them.
bool is_quick_in_bytes(const Map& resize) {
  return !resize.antialiases && !resize.has_own_affine &&
         resize.interpolation == Interpolation::kBilinear &&
         resize.from.width <= 4 * resize.to.width;
}

bool is_cubic(const Pass& pass) {
  if (pass.interpolation() == Interpolation::kBicubic) return true;
  return pass.samples_by<Resampling>() && pass.samples_by<Resampling>()->is_cubic;
}

bool sharpens(const Pass& pass) {
  return pass.samples_by<Filtering>() && pass.samples_by<Filtering>()->convolution.sharpens;
}

// Makes `writer` store only what `reader` looks at. Any mirroring stays with the reader.
void store_only_what_is_read(Pass& writer, Pass& reader) {
  const Window read = reader.reach().unmirrored();
  const bool is_cut_already =
      read.size.width > writer.size.width || read.size.height > writer.size.height;
  if (read.size == writer.size || is_cut_already || writer.samples_by<Effect>()) return;
  writer.look_through(read);
  const Window back{{-read.x.first}, {-read.y.first}, {}};
  reader.view = back.then(reader.view);
  if (reader.measured) reader.measured->window = back.then(reader.measured->window);
}

}  // namespace

Fusion::Fusion(const DrawnSample& sample, Role role, DType type, int channels,
               std::vector<int>* pass_of_action)
    : last(sample.input),
      role_(role),
      type_(type),
      channels_(channels),
      is_inverse_(sample.is_inverse) {
  const std::span<const Action> actions = sample.actions;
  for (size_t i = 0; i < actions.size(); ++i) {
    if (role == Role::kImage || std::holds_alternative<Map>(actions[i])) {
      std::visit([&](const auto& action) { add(action); }, actions[i]);
    }
    if (pass_of_action) pass_of_action->push_back(static_cast<int>(kept.size()));
    if (role != Role::kImage || i != sample.rounded_action) continue;
    round_to_type();
    // If another pass is coming anyway, it starts here, just as it would from a cached image.
    if (start_with_a_pass(actions.subspan(i + 1))) cut();
  }
  if (!kept.empty() && !fork_)
    store_only_what_is_read(kept[0].pass, kept.size() > 1 ? kept[1].pass : last);
  if (role != Role::kImage || sample.numbers.empty()) return;
  for (Kept& each : kept) each.pass.table = sample.numbers;
  last.table = sample.numbers;
}

void Fusion::watch(const Watch& watch, Size input, DType type, int channels) {
  Pass& first = kept.empty() ? last : kept[0].pass;
  // Overshoot must not raise the alarm. The range of floats leaves room for a cubic's.
  const bool overshoots = sharpens(first) || (is_cubic(first) && !info(type).is_float);
  if (!overshoots && !first.samples_by<Effect>()) {
    first.operations.insert(first.operations.begin(), watch);
    return;
  }
  Pass watching(input);
  watching.operations.push_back(watch);
  store_only_what_is_read(watching, first);
  put_first({watching, type, channels});
}

void Fusion::read_canvas(Size input, DType type, int channels, double fill) {
  Pass& first = kept.empty() ? last : kept[0].pass;
  if (role_ == Role::kImage && first.can_read_canvas()) return;
  Pass storing(input);
  if (role_ != Role::kImage) storing.exact_fill = fill;
  store_only_what_is_read(storing, first);
  put_first({storing, type, channels});
}

void Fusion::put_first(Kept first) {
  for (Kept& each : kept) {
    if (each.source) ++*each.source;
    if (each.partner) ++*each.partner;
  }
  kept.insert(kept.begin(), std::move(first));
}

void Fusion::round_to_type() {
  if (rounded_operations_ && rounded_operations_ == last.operations.size()) return;
  with_pixel_type(type_, [&]<class T>(T) {
    if constexpr (!std::is_same_v<T, float>) last.operations.push_back(Round<T>{});
  });
  rounded_operations_ = last.operations.size();
}

void Fusion::cut() {
  if (!holds_classes(role_) && !last.is_only_a_view()) store();
}

void Fusion::store() {
  // Storing in the image's own type does the rounding, in less memory.
  const bool ends_rounded = rounded_operations_ && rounded_operations_ == last.operations.size();
  if (ends_rounded) last.operations.pop_back();
  const bool keeps_type = ends_rounded || (keeps_integers_ && !info(type_).is_float);
  rounded_operations_ = 0, has_resized_ = false;
  kept.push_back({std::exchange(last, Pass(last.size)), keeps_type ? type_ : DType::kFloat32,
                  channels_, std::exchange(source_, std::nullopt)});
}

void Fusion::resize(Pass& pass, Size size, Interpolation interpolation) const {
  if (holds_classes(role_) || interpolation == Interpolation::kNearest) {
    return pass.add(nearest_resize(pass.size, size));
  }
  // A cubic overshoots, which would put depths that never were into a map.
  pass.resize(size, role_ == Role::kMap ? Interpolation::kBilinear : interpolation);
}

void Fusion::add_resize(const Map& map) {
  if (is_quick_in_bytes(map) && role_ == Role::kImage && type_ == DType::kUInt8 &&
      !last.samples_by<Maps>()) {
    cut();
    last.resize(map.to);
    std::get<Resampling>(last.sampler).is_aliased = has_resized_ = true;
    return round_to_type();
  }
  if (map.has_own_affine || (!map.antialiases && !holds_classes(role_))) {
    add_warp(map);
    has_resized_ = true;
    return;
  }
  const bool is_of_integers = role_ == Role::kImage && !info(type_).is_float;
  const bool shrinks = map.to.height < map.from.height || map.to.width < map.from.width;
  // Rounding lets bytes be shrunk in integers, which is faster.
  const bool rounds = is_of_integers && keeps_integers_ && shrinks;
  const std::optional<Rect> shown = rounds && map.interpolation == Interpolation::kBilinear
                                        ? more_than_padding(last, map)
                                        : std::nullopt;
  if (shown) return resize_within_padding(map, *shown);
  cut();
  resize(last, map.to, map.interpolation);
  has_resized_ = true;
  // It also clamps a cubic's overshoot, as it is in an integer image elsewhere.
  if (rounds || (is_cubic(last) && is_of_integers)) round_to_type();
}

// A zoom out is mostly fill, which is neither stored nor resized, but put around the result.
void Fusion::resize_within_padding(const Map& map, const Rect& shown) {
  const Map pad = last.maps()[0];
  const Window read = window_on(read_for(shown, map.from, map.to));
  last.look_through(read);
  cut();
  last.look_through({{-read.x.first}, {-read.y.first}, map.from});
  last.resize(map.to);
  last.look_through(window_on(shown));
  cut();
  Map around = Map::of_shift(last.size, map.to, shown.left, shown.top, Border::kConstant);
  around.fill = pad.fill, around.fill_colour = pad.fill_colour;
  around.interpolation = pad.interpolation;
  last.add(std::move(around));
  round_to_type();  // for the fill's sake
  has_resized_ = true;
}

void Fusion::add(const Map& map) {
  require(!map.runs_backwards, "masks and maps cannot go back through a warp that bends lines");
  if (map.kind == Map::Kind::kWindow) return last.look_through(map.window());
  if (map.kind == Map::Kind::kResize) return add_resize(map);
  if (map.kind != Map::Kind::kHoles || (map.fills_masks && holds_classes(role_))) add_warp(map);
}

void Fusion::add_warp(const Map& map) {
  const bool has_other_fill = role_ == Role::kImage && !last.can_share_fill_with(map);
  if (has_resized_ || last.resamples() || !last.operations.empty() || has_other_fill) cut();
  Map own = map;
  if (holds_classes(role_)) own.interpolation = Interpolation::kNearest;
  if (role_ == Role::kMap)
    own.interpolation = std::min(own.interpolation, Interpolation::kBilinear);
  if (role_ != Role::kImage) own.set_fill({0});  // the step's is in the image's units
  // A prediction must not fade towards the edge of what was seen. The caller clears what is beyond.
  if (is_inverse_ && role_ == Role::kMap && own.border == Border::kConstant)
    own.border = Border::kReplicate;
  // Joining the two moves positions in their last bits, which only integers do not show.
  Maps* const maps = std::get_if<Maps>(&last.sampler);
  if (!info(type_).is_float && maps && only_pads_for(maps->back(), own)) {
    own.affine = maps->back().affine.after(own.affine);
    own.from = maps->back().from;
    maps->pop_back();
  }
  last.add(std::move(own));
  if (is_cubic(last) && !info(type_).is_float) round_to_type();
}

void Fusion::add(const PixelOp& operation) {
  operation.visit([&]<class Op>(const Op& op) {
    if (!(Op::kReads & kColour) || channels_ == 3) return last.operations.push_back(operation);
    if constexpr (requires { op.on_grey(); }) last.operations.push_back(op.on_grey());
  });
}

void Fusion::add(const Convolution& filter) {
  cut();
  last.convolve(filter);
}

void Fusion::add(const Measurement& measurement) {
  cut();
  last.measured = {measurement, last.view};
}

void Fusion::add(Effect effect) {
  cut();
  const Size size = last.size;
  if (effect.kind == Effect::Kind::kJpegPlanes) {
    last.sampler = effect, last.size = jpeg_planes_size(size, channels_);
    store();
    kept.back().type = DType::kUInt8, kept.back().channels = 1;
    effect.kind = Effect::Kind::kJpegPixels;
  }
  last.sampler = effect, last.size = size;
  store();
}

void Fusion::add(Join join) {
  store();
  last.sampler = Blend{nullptr, join.share};
  store();
  kept.back().partner = std::exchange(mixture_, int(kept.size()) - 1);
}

void Fusion::skip_final_copy() {
  if (kept.empty() || !kept.back().pass.samples_by<Effect>() || !last.is_only_a_view()) return;
  if (last.repeats_channel || last.view != whole(kept.back().pass.size)) return;
  last = std::move(kept.back().pass);
  kept.pop_back();
}

void Fusion::add(Change change) {
  switch (change) {
    case Change::kKeepIntegers:
      keeps_integers_ = true;
      return;
    case Change::kToFloat32:
      type_ = DType::kFloat32;
      return;
    case Change::kToOneChannel:
      channels_ = 1;
      return;
    case Change::kToThreeChannels:
      if (channels_ == 3) return;
      if (!last.operations.empty()) cut();
      last.repeats_channel = true, channels_ = 3;
      return;
    case Change::kLeaveForPython:
      return cut();
    case Change::kFork:
      store();
      fork_ = mixture_ = int(kept.size()) - 1;
      return;
    case Change::kBranch:
      source_ = fork_;
      return;
  }
}

Pass Fusion::part(const Window& window, std::optional<Size> size) const {
  Pass pass = last;
  pass.look_through(window);
  if (size && size != pass.size) resize(pass, *size, Interpolation::kBilinear);
  return pass;
}

}  // namespace augfuse
