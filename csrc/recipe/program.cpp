#include "recipe/program.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"

namespace augfuse {
namespace {

using Json = nlohmann::json;

constexpr int kMaxDepth = 64;

void require_valid(bool condition) {
  require(condition, "the recipe's program is malformed; build it with augfuse.Compose");
}

Field::Item item_of(const Json& value) {
  require_valid(value.is_primitive());
  if (value.is_null()) return {"None", {}, {}, {}};
  if (value.is_string()) return {value.dump(), {}, {}, value.get<std::string>()};
  if (value.is_boolean())
    return {value == true ? "True" : "False", value == true, value == true, {}};
  if (value.is_number_float()) return {value.dump(), value.get<double>(), {}, {}};
  return {value.dump(), value.get<double>(), value.get<uint64_t>(), {}};
}

Fields fields_of(const Json& object, int depth) {
  require(depth < kMaxDepth, "a recipe may nest ", kMaxDepth, " deep at most");
  require_valid(object.is_object() && object.contains("step") && object["step"].is_string());
  Fields fields;
  fields.step = object["step"].get<std::string>();
  for (const auto& [name, value] : object.items()) {
    if (name == "steps") {
      require_valid(value.is_array());
      for (const Json& child : value) fields.steps.push_back(fields_of(child, depth + 1));
    } else if (name != "step") {
      std::vector<Field::Item> items;
      if (value.is_array()) {
        for (const Json& item : value) items.push_back(item_of(item));
      } else {
        items.push_back(item_of(value));
      }
      fields.add(name, {fields.step + ": " + name, std::move(items), value.is_array()});
    }
  }
  return fields;
}

}  // namespace

Fields Fields::parse(std::string_view program) {
  return fields_of(Json::parse(program, nullptr, /*allow_exceptions=*/false), 0);
}

Field Fields::operator[](const std::string& name) {
  auto found = unread_.extract(name);
  return found ? std::move(found.mapped()) : Field(step + ": " + name, {item_of(nullptr)}, false);
}

void Fields::require_all_read() const {
  if (!unread_.empty()) fail(step, " has no field \"", unread_.begin()->first, "\"");
}

void Field::refuse(std::string_view wanted, std::string_view advice) const {
  std::string shown;
  for (const Item& item : items_) shown += (shown.empty() ? "" : ", ") + item.text;
  fail(label_, " must be ", wanted, ", but is ", is_list_ ? "(" + shown + ")" : shown, advice);
}

Field Field::part(int first, int count) const {
  return {label_, {items_.begin() + first, items_.begin() + first + count}, true};
}

bool Field::flag() const {
  if (is_list_ || items_[0].word) refuse("True or False");
  return items_[0].number.value_or(0) != 0;
}

double Field::number(Limits limits) const {
  const auto [low, high, advice] = limits;
  if (!is_list_ && items_[0].number >= low && items_[0].number <= high) return *items_[0].number;
  std::ostringstream wanted;
  wanted << "a finite number";
  if (low == kTiny) {
    wanted << " above 0";
  } else if (low != -kHuge) {
    wanted << " from " << low;
  }
  if (high != kHuge) wanted << " up to " << high;
  refuse(wanted.str(), advice);
}

int64_t Field::integer(int64_t low, int64_t high) const {
  if (is_list_ || !items_[0].whole || *items_[0].number < double(low) ||
      *items_[0].number > double(high)) {
    refuse("a whole number from " + std::to_string(low) + " to " + std::to_string(high));
  }
  return static_cast<int64_t>(*items_[0].whole);
}

uint64_t Field::bits() const {
  if (is_list_ || !items_[0].whole) refuse("a whole number that fits in 64 bits");
  return *items_[0].whole;
}

std::vector<double> Field::numbers(Limits limits) const {
  if (items_.empty()) refuse("one number or more");
  std::vector<double> values;
  for (int i = 0; i < count(); ++i) values.push_back(item(i).number(limits));
  return values;
}

std::array<double, 2> Field::pair(Limits limits) const {
  if (is_list_ && count() != 2) refuse("one number or two");
  return {item(0).number(limits), item(count() - 1).number(limits)};
}

Interval Field::interval(Limits limits) const {
  const auto [least, most] = pair(limits);
  if (least > most) refuse("(least, most)");
  return {least, most};
}

Interval Field::whole_interval(int low, int high) const {
  for (int i = 0; i < count(); ++i) item(i).integer(low, high);
  return interval({double(low), double(high)});
}

Interval Field::interval_about(double centre, Limits limits) const {
  if (is_list_) return interval(limits);
  const double spread = number({0, limits.high});
  return {std::max(centre - spread, limits.low), std::min(centre + spread, limits.high)};
}

Size Field::size() const {
  if (count() != 1 && count() != 2) refuse("one side or (height, width)");
  return {int(item(0).integer(1, kMaxSide)), int(item(count() - 1).integer(1, kMaxSide))};
}

int Field::choice(std::initializer_list<std::string_view> words) const {
  const auto same_letter = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  std::string listed;
  for (const std::string_view& word : words) {
    if (!is_list_ && std::ranges::equal(items_[0].word.value_or(""), word, same_letter)) {
      return static_cast<int>(&word - words.begin());
    }
    listed += (listed.empty() ? "" : ", ") + std::string(word);
  }
  refuse("one of " + listed);
}

}  // namespace augfuse
