#include "recipe/step.h"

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
  if (does_ != Does::kAdjustValues) throw std::logic_error("the step must declare kAdjustValues");
  return levels_;
}

double Draw::uniform(const char* name, Interval interval) {
  return note(name, random.uniform(interval.least, interval.most));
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

void Draw::add(Map map) {
  if (does_ != Does::kMovePixels) throw std::logic_error("the step must declare kMovePixels");
  require(map.kind == Map::Kind::kWindow || size().can_be_stored(), "Resize makes it ", size(),
          ", past the limit of ", kMaxSide,
          " pixels a side; crop it before any other step that moves pixels");
  sample_.size = map.to;
  sample_.actions.emplace_back(std::move(map));
}

void Draw::resize(Size to) {
  if (to == size()) return;
  if (opens_recipe) sample_.rounded_action = sample_.actions.size();
  add(Map::of_resize(size(), to));
}

int nearest_pixels(double length) {
  return static_cast<int>(std::nearbyint(clamp_or_low(length, 0, 2 * kMaxUnstoredSide)));
}

}  // namespace augfuse
