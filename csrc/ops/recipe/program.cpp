// Reads a program. Python has checked the ranges and named the step; the checks here are those that
// memory safety needs.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/error.h"
#include "ops/recipe/recipe.h"

namespace augfuse {
namespace {

constexpr int kMaxDepth = 64, kMaxChildren = 4096;

void require_valid(bool condition) {
  require(condition, "the recipe's program is malformed; build it with augfuse.Compose");
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

class Reader {
 public:
  Reader(std::string_view program, Recipe& recipe) : rest_(program), recipe_(recipe) {}

  void read() {
    read_options();
    recipe_.root = read_step(0);
    while (!rest_.empty()) {
      const auto [name, line] = read_line();
      if (name == "Normalize") {
        read_normalize(line);
      } else if (name == "Layout") {
        require_valid(line.arguments.size() == 1);
        recipe_.channels_first = line[0] != 0;
      } else {
        require_valid(name == "GridSplit" && line.arguments.size() == 6);
        std::optional<Shape> size;
        if (line[2]) size = Shape{line.integer(2, 1, kMaxSide), line.integer(3, 1, kMaxSide)};
        recipe_.grid = Grid::make(line.integer(0, 1, kMaxTiles), line.integer(1, 1, kMaxTiles),
                                  size, line[4], line[5]);
      }
    }
  }

 private:
  std::pair<std::string_view, Step> read_line() {
    std::string_view line = take_until(rest_, '\n');
    const std::string_view name = take_until(line, ' ');
    Step step;
    step.index = lines_++;
    while (!line.empty()) {
      const std::string_view word = take_until(line, ' ');
      double& number = step.arguments.emplace_back();
      const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
      require_valid(error == std::errc{} && end == word.end() && std::abs(number) <= 1e30);
    }
    return {name, std::move(step)};
  }

  // The seed in four parts of 16 bits, max_value (0 for the default), mask_fill and keypoint_flip.
  void read_options() {
    const auto [name, line] = read_line();
    const int count = static_cast<int>(line.arguments.size());
    require_valid(name == "Options" && count >= 6);
    for (int i = 0; i < 4; ++i) recipe_.seed = recipe_.seed << 16 | line.integer(i, 0, 0xffff);
    if (line[4]) recipe_.max_value = line[4];
    recipe_.mask_fill = line[5];
    for (int i = 6; i < count; ++i) recipe_.keypoint_flip.push_back(line.integer(i, 0, count - 7));
  }

  // The first number is the probability. Compose then has a count, and OneOf a weight per child.
  Step read_step(int depth) {
    auto [name, step] = read_line();
    require(depth < kMaxDepth, "a recipe may nest ", kMaxDepth, " deep at most");
    require_valid(!step.arguments.empty());
    step.probability = step[0];
    step.arguments.erase(step.arguments.begin());
    int children = 0;
    if (name == "Compose") {
      require_valid(step.arguments.size() == 1);
      children = step.integer(0, 0, kMaxChildren);
      step.arguments.clear();
    } else if (name == "OneOf") {
      children = static_cast<int>(step.arguments.size());
      require_valid(children > 0 && std::ranges::min(step.arguments) >= 0 &&
                    std::ranges::max(step.arguments) > 0);
    } else {
      step.kind = &step_kind(name);
      require_valid(std::ssize(step.arguments) == step.kind->arguments);
      if (step.kind->prepare) step.kind->prepare(step);
      recipe_.needs_white |= step.kind->needs_white;
    }
    while (children--) step.children.push_back(read_step(depth + 1));
    return std::move(step);
  }

  // The type, the means and the deviations.
  void read_normalize(const Step& line) {
    const size_t count = line.arguments.size();
    require_valid(count >= 3 && count % 2 == 1);
    Normalize& normalize = recipe_.normalize.emplace();
    normalize.type = static_cast<DType>(line.integer(0, 0, static_cast<int>(DType::kFloat32)));
    const auto middle = line.arguments.begin() + count / 2 + 1;
    normalize.mean.assign(line.arguments.begin() + 1, middle);
    normalize.deviation.assign(middle, line.arguments.end());
    recipe_.needs_white = true;
  }

  std::string_view rest_;
  Recipe& recipe_;
  int lines_ = 0;
};

}  // namespace

Recipe::Recipe(std::string_view program) { Reader(program, *this).read(); }

}  // namespace augfuse
