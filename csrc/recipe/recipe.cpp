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
    if (const Field units = fields["units"]; units.is_given())
      recipe_.units = units.number({kTiny});
    read_permutation(fields["keypoint_flip"]);
    for (int i = 1;; ++i) {
      const Field flip = fields["keypoint_flip " + std::to_string(i)];
      if (!flip.is_given()) break;
      read_permutation(flip);
    }
    if (const Field share = fields["min_visibility"]; share.is_given())
      recipe_.min_visibility = share.number({0, 1});
    if (fields.step == "Compose" || fields.step == "OneOf") {  // RandomResize has one of its own
      if (const Field side = fields["min_size"]; side.is_given())
        recipe_.min_size = side.number({0});
    }
    if (const Field size = fields["inverse_of"]; size.is_given()) recipe_.inverse_of = size.size();
    if (const Field part = fields["part"]; part.is_given())
      wanted_part_ = part.integer(0, INT32_MAX);
    if (const Field view = fields["view"]; view.is_given()) {
      if (view.count() != 2) view.refuse("an index and a count");
      const int count = int(view.item(1).integer(1, INT32_MAX));
      recipe_.view = {int(view.item(0).integer(0, count - 1)), count};
    }
  }

  // An output step joins the recipe's `output`, and leaves no node.
  void read_into(Node& parent, Fields& fields, bool is_by_chance) {
    const int position = positions_++;
    if (recipe_.output.read(fields)) {
      require(!is_by_chance || fields.step == "Layout",
              "Normalize and GridSplit cannot be within a OneOf, or a Compose whose "
              "p is below 1, since every sample of a batch needs them");
      if (fields.step != "Layout") last_output_ = fields.step;
    } else {
      parent.children.push_back({.name = fields.step, .position = position, .stream = ++streams_});
      read_node(parent.children.back(), fields, is_by_chance);
    }
    fields.require_all_read();
  }

  // Only the last part has the output steps.
  bool keeps_output() const { return wanted_part_.value_or(part_) == part_; }

  // A step that is called by itself draws as the only step of a recipe does.
  void count_an_enclosing_sequence() { ++streams_; }

 private:
  void read_node(Node& node, Fields& fields, bool is_by_chance) {
    if (const Field p = fields["p"]; p.is_given()) node.probability = p.number({0, 1});
    if (fields.step == "OneOf") {
      node.kind = Node::Kind::kChoice;
      node.weights = read_weights(fields["weights"], fields.steps.size());
    } else if (fields.step != "Compose") {
      return read_step(node, fields);
    }
    for (Fields& child : fields.steps) {
      read_into(node, child,
                is_by_chance || node.kind == Node::Kind::kChoice || node.probability < 1);
    }
  }

  void read_step(Node& node, Fields& fields) {
    const Step step = step_named(fields.step)(fields);
    const bool mixes = step.does == Does::kMixSamples;
    require(last_output_.empty() || (step.may_follow_normalize && !recipe_.output.grid),
            fields.step, " cannot follow ", last_output_,
            ": Normalize and GridSplit come last, but for erasing and mixing after Normalize");
    require(mixes || last_mix_.empty(), fields.step, " cannot follow ", last_mix_,
            ": only Normalize can");
    if (mixes) read_mixing(step, fields.step);

    recipe_.is_fixed &= step.is_fixed;
    recipe_.darkest = std::min(recipe_.darkest, step.darkest);

    const int64_t part = part_;
    part_ += step.does == Does::kCallPython;
    if (wanted_part_ && (part != wanted_part_ || step.does == Does::kCallPython)) {
      if (step.makes_floats && part < wanted_part_) recipe_.levels = {0, 1};
      return;  // the node stays an empty sequence
    }
    node.kind = Node::Kind::kStep;
    node.step = step;
    node.follows_normalize = recipe_.output.normalize.has_value();
    recipe_.moves_pixels |= moves(step.does);
    recipe_.clamps |= adjusts(step.does) && !recipe_.makes_floats;
    recipe_.has_size_step |= step.fixed_size || step.size_for;
    recipe_.has_channel_rule |= bool(step.channels_for);
    recipe_.makes_floats |= step.makes_floats;
  }

  void read_mixing(const Step& step, const std::string& name) {
    require(last_mix_.empty() || step.classes == recipe_.classes, name, " and ", last_mix_,
            " must have the same num_classes");
    last_mix_ = name;
    recipe_.classes = step.classes;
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
    std::vector<int>& rows = recipe_.keypoint_flips.emplace_back();
    if (!flip.is_given()) return;
    std::vector<bool> is_taken(flip.count());
    for (int i = 0; i < flip.count(); ++i) {
      const int row = int(flip.item(i).integer(0, flip.count() - 1));
      if (!flip.is_list() || is_taken[row]) flip.refuse("a permutation of 0 to K - 1");
      is_taken[row] = true;
      rows.push_back(row);
    }
  }

  Recipe& recipe_;
  int positions_ = 0, streams_ = 0;
  std::string last_output_, last_mix_;
  int64_t part_ = 0;
  std::optional<int64_t> wanted_part_;
};

}  // namespace

Recipe::Recipe(std::string_view program) {
  Fields fields = Fields::parse(program);
  const bool is_whole = fields.step == "Compose";
  Reader reader(*this);
  reader.read_options(fields);
  if (!is_whole) reader.count_an_enclosing_sequence();
  reader.read_into(root, fields, false);
  if (!reader.keeps_output()) output = {};
  if (output.normalize && !info(output.normalize->type).is_float && !makes_floats) clamps = true;
  augfuse::makes_floats(root);  // for its error, if only some draws do
  if (inverse_of) {
    has_size_step = true;
    for (std::vector<int>& flip : keypoint_flips) {
      const std::vector<int> forwards = flip;
      for (size_t row = 0; row < forwards.size(); ++row) flip[forwards[row]] = int(row);
    }
  }
  const int mixing_steps = most_mixes(root);
  require(mixing_steps <= 1, "a sample can be mixed only once; put MixUp and CutMix in a OneOf");
  mixes = mixing_steps;
  require(!mixes || !output.grid, "a recipe cannot both mix samples and end in GridSplit");

  // Choices of unequal size are refused now, on a size that no step is likely to name. A step by
  // itself is let be, as is a random size, since the steps around them may yet settle it.
  if (!is_whole) return;
  const SizeSoFar size = size_after(root, {Size{1009, 1013}});
  if (size.varies_at && size.varies_at->kind == Node::Kind::kChoice) size.required();
}

Size Recipe::output_size(Size input) const {
  return inverse_of ? *inverse_of : forward_size(input);
}

Size Recipe::forward_size(Size input) const {
  return has_size_step ? size_after(root, {input}).required() : input;
}

std::optional<Size> Recipe::fixed_output_size() const {
  return inverse_of ? inverse_of : size_after(root, {}).size;
}

int Recipe::output_channels(int input) const {
  return has_channel_rule ? channels_after(root, input) : input;
}

Values Recipe::output_values(DType input) const {
  return makes_floats ? Values{DType::kFloat32, {0, 1}} : Values{input, levels.resolve(input)};
}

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
