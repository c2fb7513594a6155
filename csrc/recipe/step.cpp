#include "recipe/step.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace augfuse {
namespace {

std::map<std::string_view, StepFunction>& step_functions() {
  static std::map<std::string_view, StepFunction> functions;
  return functions;
}

}  // namespace

bool define_step(std::string_view name, StepFunction function) {
  return step_functions().emplace(name, function).second;
}

StepFunction step_named(std::string_view name) {
  const auto found = step_functions().find(name);
  require(found != step_functions().end(), "augfuse has no step called ", name);
  return found->second;
}

Levels Draw::levels() const {
  if (!adjusts(does_) && !has_integers()) throw std::logic_error("the step must adjust values");
  return values_.levels;
}

Levels Draw::limits() const {
  return is_unbounded() ? Levels{-__builtin_inff(), __builtin_inff()} : levels();
}

double Draw::value_of(double given) const {
  const auto [black, white] = values_.levels;
  return values_.units ? black + given * (double(white) - black) / *values_.units : given;
}

std::vector<float> Draw::values_of(const Fill& fill) const {
  if (fill.values.empty()) return {values_.blank.value_or(values_.levels.black)};
  std::vector<float> values;
  for (double given : fill.values) {
    values.push_back(float(std::clamp(value_of(given), -kHuge, kHuge)));
  }
  return values;
}

double Draw::uniform(const char* name, Interval interval) {
  return note(name, random.uniform(interval.least, interval.most));
}

double Draw::within(const char* name, Interval interval) {
  return interval.is_point() ? note(name, interval.least) : uniform(name, interval);
}

int Draw::whole(const char* name, Interval interval) {
  const int least = int(interval.least);
  return int(note(name, interval.is_point() ? least : random.integer(least, int(interval.most))));
}

double Draw::note(const char* name, double value) {
  if (note_) note_->parameters[name] = {{value}};
  return value;
}

void Draw::note_row(const char* name, std::initializer_list<double> row) {
  if (!note_) return;
  Note::Parameter& table = note_->parameters[name];
  table.values.insert(table.values.end(), row);
  table.columns = static_cast<int>(row.size());
}

void Draw::note_block(Rect rect) {
  note_row("blocks",
           {double(rect.left), double(rect.top), double(rect.right), double(rect.bottom)});
}

void Draw::note_window(const Window& window) {
  note("left", window.x.first);
  note("top", window.y.first);
  note("width", window.size.width);
  note("height", window.size.height);
}

void Draw::require_storable() const {
  require(size().can_be_stored(), "Resize makes it ", size(), ", past the limit of ", kMaxSide,
          " pixels a side; crop it before any step that moves, filters or measures pixels");
}

void Draw::add(Map map) {
  if (!moves(does_)) throw std::logic_error("the step must declare that it moves pixels");
  if (map.kind != Map::Kind::kWindow) require_storable();
  sample_.size = map.to;
  sample_.actions.emplace_back(std::move(map));
}

void Draw::add(const PixelOp& operation) {
  if (is_volume()) return volume().add(operation);
  if (values_.are_normalized) return sample_.after_normalize.push_back(operation);
  sample_.actions.emplace_back(operation);
}

void Draw::add_on_whole(Action action) {
  require_storable();
  add(Change::kKeepIntegers);
  sample_.actions.push_back(std::move(action));
}

int Draw::add_numbers(std::span<const float> numbers) {
  sample_.numbers.insert(sample_.numbers.end(), numbers.begin(), numbers.end());
  return static_cast<int>(sample_.numbers.size() - numbers.size());
}

void Draw::resize(Size to, Resizing how) {
  if (to == size()) return;
  if (opens_recipe) sample_.rounded_action = sample_.actions.size();
  add(how.map(size(), to));
}

Map Resizing::map(Size from, Size to) const {
  Map map = Map::of_resize(from, to);
  map.interpolation = interpolation;
  map.antialiases = antialiases || interpolation == Interpolation::kNearest;
  if (!aligns_corners) return map;
  const auto pitch = [](int in, int out) {
    return std::max(in - 1.0, 1e-3) / std::max(out - 1, 1);
  };
  map.affine = {pitch(from.width, to.width), 0, 0, 0, pitch(from.height, to.height), 0};
  map.has_own_affine = true, map.antialiases = false;
  return map;
}

void Draw::start_on_canvas(Size size, std::vector<Placement> images, const Fill& fill) {
  sample_.input = sample_.size = size;
  sample_.mosaic = std::move(images);
  sample_.mosaic_fill = values_of(fill);
}

Size MosaicFacts::scaled(Size input) const { return scaled_size(input, 0, size); }

Size scaled_size(Size input, int shorter, int longest) {
  const auto [least, most] = std::minmax<int64_t>({input.height, input.width});
  int64_t narrow = shorter ? shorter : least, wide = shorter ? shorter * most / least : most;
  if (longest && (!shorter || wide > longest)) {
    narrow = std::max<int64_t>(longest * narrow / wide, 1), wide = longest;
  }
  require(wide <= kMaxUnstoredSide, "Resize would make a side of ", input, " ", wide,
          " pixels long, past the limit of ", kMaxUnstoredSide);
  return input.width <= input.height ? Size{int(wide), int(narrow)} : Size{int(narrow), int(wide)};
}

ChannelRule few_channels(const Fields& fields) {
  return [step = fields.step](int channels) {
    require(channels <= kMostDrawnChannels, step, " draws for up to ", kMostDrawnChannels,
            " channels, but this image has ", channels);
    return channels;
  };
}

ChannelRule grey_or_rgb(const Fields& fields) {
  return [step = fields.step](int channels) {
    require(channels == 1 || channels == 3, step, " needs a grey or RGB image, but this has ",
            channels, " channels");
    return channels;
  };
}

Fill::Fill(const Field& field) {
  if (!field.is_given()) return;
  values = field.numbers({});
  if (values.size() == 1) return;
  rule = [label = field.label(), count = int(values.size())](int channels) {
    require(channels == count, label, " has ", count, " values, but the image has ", channels,
            " channels");
    return channels;
  };
}

int nearest_pixels(double length) {
  return static_cast<int>(std::nearbyint(clamp_or_low(length, 0, 2 * kMaxUnstoredSide)));
}

}  // namespace augfuse
