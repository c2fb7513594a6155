#include "recipe/recipe.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"

namespace augfuse {
namespace {

class Reader {
 public:
  explicit Reader(Recipe& recipe) : recipe_(recipe) {}

  void read_options(Fields& fields) {
    if (const Field seed = fields["seed"]; seed.is_given()) recipe_.seed = seed.bits();
    if (const Field low = fields["min_value"]; low.is_given())
      recipe_.levels.min_value = low.number();
    if (const Field high = fields["max_value"]; high.is_given()) {
      recipe_.levels.max_value = high.number();
      if (recipe_.levels.max_value <= recipe_.levels.min_value.value_or(0)) {
        high.refuse("above min_value, which is 0 unless given");
      }
    }
    if (const Field fill = fields["mask_fill"]; fill.is_given()) {
      recipe_.mask_fill = double(fill.integer(-(int64_t{1} << 53), int64_t{1} << 53));
    }
    if (const Field flip = fields["keypoint_flip"]; flip.is_given()) read_permutation(flip);
  }

  // An output step joins the recipe's `output`, and leaves no node.
  void read_into(Node& parent, Fields& fields, bool is_in_choice) {
    const int position = positions_++;
    if (recipe_.output.read(fields)) {
      require(!is_in_choice, "OneOf: steps must be without Normalize or GridSplit");
      last_output_ = fields.step;
    } else {
      parent.children.push_back({.position = position, .stream = ++streams_});
      read_node(parent.children.back(), fields, is_in_choice);
    }
    fields.require_all_read();
  }

  // A step that is called by itself draws as the only step of a recipe does.
  void count_an_enclosing_sequence() { ++streams_; }

 private:
  void read_node(Node& node, Fields& fields, bool is_in_choice) {
    if (const Field p = fields["p"]; p.is_given()) node.probability = p.number({0, 1});
    if (fields.step == "OneOf") {
      node.kind = Node::Kind::kChoice;
      node.weights = read_weights(fields["weights"], fields.steps.size());
    } else if (fields.step != "Compose") {
      return read_step(node, fields);
    }
    for (Fields& child : fields.steps) {
      read_into(node, child, is_in_choice || node.kind == Node::Kind::kChoice);
    }
  }

  void read_step(Node& node, Fields& fields) {
    require(last_output_.empty(), fields.step, " cannot follow ", last_output_,
            ": Normalize and GridSplit come last");
    node.kind = Node::Kind::kStep;
    node.step = step_named(fields.step)(fields);
    recipe_.moves_pixels |= node.step.does == Does::kMovePixels;
    recipe_.clamps |= node.step.does == Does::kAdjustValues;
    recipe_.has_size_step |= node.step.fixed_size || node.step.size_for;
  }

  static std::vector<double> read_weights(const Field& field, size_t choices) {
    require(choices > 0, "OneOf: steps must be one or more");
    if (!field.is_given()) return std::vector<double>(choices, 1);
    const std::vector<double> weights = field.numbers({0});
    if (!field.is_list() || weights.size() != choices || std::ranges::max(weights) == 0) {
      field.refuse("one per step, and not all 0");
    }
    return weights;
  }

  void read_permutation(const Field& flip) {
    std::vector<bool> is_taken(flip.count());
    for (int i = 0; i < flip.count(); ++i) {
      const int row = int(flip.item(i).integer(0, flip.count() - 1));
      if (!flip.is_list() || is_taken[row]) flip.refuse("a permutation of 0 to K - 1");
      is_taken[row] = true;
      recipe_.keypoint_flip.push_back(row);
    }
  }

  Recipe& recipe_;
  int positions_ = 0, streams_ = 0;
  std::string last_output_;
};

// An empty size is one that is not known.
std::optional<Size> size_after(const Node& node, std::optional<Size> input) {
  std::optional<Size> size = input;
  const auto may_equal = [](auto a, auto b) { return !a || !b || a == b; };
  switch (node.kind) {
    case Node::Kind::kStep:
      if (node.step.fixed_size) size = node.step.fixed_size;
      if (node.step.size_for && input) size = node.step.size_for(*input);
      break;
    case Node::Kind::kSequence:
      for (const Node& child : node.children) size = size_after(child, size);
      break;
    case Node::Kind::kChoice:
      size = size_after(node.children[0], input);
      for (size_t i = 1; i < node.children.size(); ++i) {
        require(may_equal(size_after(node.children[i], input), size),
                "OneOf: every choice must give the same size, so that samples form a batch");
      }
      break;
  }
  require(node.probability >= 1 || may_equal(size, input),
          "OneOf: p must be 1 if its choices change the size, so that samples form a batch");
  return size;
}

}  // namespace

Recipe::Recipe(std::string_view program) {
  Fields fields = Fields::parse(program);
  const bool is_whole = fields.step == "Compose";
  Reader reader(*this);
  reader.read_options(fields);
  if (!is_whole) reader.count_an_enclosing_sequence();
  reader.read_into(root, fields, false);
  if (output.normalize && !info(output.normalize->type).is_float) clamps = true;
  // Choices of unequal size are refused now, on a size that no step is likely to name. A choice
  // by itself is let be, since the steps before it may yet make its sizes agree.
  if (is_whole) output_size({1009, 1013});
}

Size Recipe::output_size(Size input) const {
  return has_size_step ? *size_after(root, input) : input;
}

std::optional<Size> Recipe::fixed_output_size() const { return size_after(root, std::nullopt); }

// Each thread has its own, so that there is no lock for a fork to copy while it is held.
std::shared_ptr<const Recipe> prepared(const std::string& program) {
  constexpr size_t kMostKept = 256;
  thread_local std::unordered_map<std::string, std::shared_ptr<const Recipe>> recipes;
  if (const auto found = recipes.find(program); found != recipes.end()) return found->second;
  auto recipe = std::make_shared<const Recipe>(program);
  if (recipes.size() >= kMostKept) recipes.clear();
  return recipes[program] = std::move(recipe);
}

}  // namespace augfuse
