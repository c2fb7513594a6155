// A program is a recipe as JSON: each step is an object with its name in "step", its fields by name
// and, if it holds others, those in "steps". A field checks itself as it is read, so the function
// that reads a step's fields is the one place where its limits are written.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/image.h"

namespace augfuse {

inline constexpr double kHuge = 1e20;
inline constexpr double kTiny = 1e-20;  // as a lower limit, it reads "above 0"

struct Limits {
  double low = -kHuge, high = kHuge;
  const char* advice = "";  // ends the message for a value beyond them
};

struct Interval {
  double least, most;

  bool is_point() const { return least == most; }
};

// One item or a flat list of them. Each reader throws unless the field has the form that it wants.
class Field {
 public:
  struct Item {
    std::string text;  // as the user would write it
    std::optional<double> number;
    std::optional<uint64_t> whole;  // in two's complement
    std::optional<std::string> word;
  };

  Field(std::string label, std::vector<Item> items, bool is_list)
      : label_(std::move(label)), items_(std::move(items)), is_list_(is_list) {}

  bool is_given() const { return is_list_ || items_[0].text != "None"; }
  bool is_list() const { return is_list_; }
  bool is_word() const { return !is_list_ && items_[0].word; }
  const std::string& label() const { return label_; }
  int count() const { return static_cast<int>(items_.size()); }
  Field item(int index) const { return {label_, {items_[index]}, false}; }
  Field part(int first, int count) const;

  bool flag() const;
  double number(Limits limits = {}) const;
  int64_t integer(int64_t low, int64_t high) const;
  uint64_t bits() const;  // any whole number that fits in 64 bits
  // One number or more.
  std::vector<double> numbers(Limits limits) const;
  // Two numbers; one stands for both.
  std::array<double, 2> pair(Limits limits) const;
  // (least, most); one number is a fixed value.
  Interval interval(Limits limits) const;
  // (least, most); one number is that much either side of `centre`.
  Interval interval_about(double centre, Limits limits) const;
  // The same for whole numbers.
  Interval whole_interval(int low, int high) const;
  // (height, width); one number is a square.
  Size size() const;
  // The index of a word, in any letter case.
  int choice(std::initializer_list<std::string_view> words) const;

  [[noreturn]] void refuse(std::string_view wanted, std::string_view advice = "") const;

 private:
  std::string label_;  // "Step: field"
  std::vector<Item> items_;
  bool is_list_;
};

// The fields of one step.
class Fields {
 public:
  static Fields parse(std::string_view program);

  std::string step;
  std::vector<Fields> steps;

  void add(const std::string& name, Field field) { unread_.emplace(name, std::move(field)); }
  // Takes a field out. One that is absent reads as None.
  Field operator[](const std::string& name);
  // So that a field which the Python class has, and its function ignores, cannot go unnoticed.
  void require_all_read() const;

 private:
  std::map<std::string, Field> unread_;
};

}  // namespace augfuse
