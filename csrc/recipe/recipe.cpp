#include "recipe/recipe.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "recipe/volumes/advice.h"

namespace augfuse {
namespace {

bool has_volume_step(const Fields& fields) {
  return fields.step.starts_with(kVolumePrefix) ||
         std::ranges::any_of(fields.steps, has_volume_step);
}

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
    if (const Field fill = fields["mask_fill"]; fill.is_word()) {
      recipe_.knows_mask_fill = fill.choice({"unsettled"}) != 0;
    } else if (fill.is_given()) {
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
    if (!fields.steps.empty() || fields.step == "Compose") {  // RandomResize has one of its own
      if (const Field side = fields["min_size"]; side.is_given()) recipe_.min_size = side.pair({0});
      if (const Field area = fields["min_area"]; area.is_given())
        recipe_.min_area = area.number({0});
    }
    recipe_.takes_volumes = fields["volumes"].flag() || has_volume_step(fields);
    recipe_.drops_hidden = fields["drop_hidden"].flag();
    recipe_.tightens_boxes = fields["tight_boxes"].flag();
    if (const Field stage = fields["stage"]; stage.is_given())
      recipe_.stage = Stage(stage.choice({"whole", "scaling", "mixing"}));
    if (const Field epoch = fields["epoch"]; epoch.is_given()) epoch_ = int64_t(epoch.bits());
    if (const Field size = fields["inverse_of"]; size.is_given()) recipe_.inverse_of = size.size();
    recipe_.may_return_input = fields["may_return_input"].flag();
    if (const Field part = fields["part"]; part.is_given())
      wanted_part_ = part.integer(0, INT32_MAX);
    if (const Field view = fields["view"]; view.is_given()) {
      if (view.count() != 2) view.refuse("an index and a count");
      const int count = int(view.item(1).integer(1, INT32_MAX));
      recipe_.view = {int(view.item(0).integer(0, count - 1)), count};
    }
  }

  // What the groups around a step mean for it.
  struct Within {
    bool chance = false, choice = false, never = false, disorder = false;
    int64_t visits = 1;
  };

  // An output step joins the recipe's `output`, and leaves no node.
  void read_into(Node& parent, Fields& fields, Within within) {
    const int position = positions_++;
    if (recipe_.output.read(fields)) {
      if (recipe_.takes_volumes) refuse_for_volumes(fields.step);
      require(!within.chance || fields.step == "Layout",
              "Normalize and GridSplit cannot be within a OneOf, or a Compose whose "
              "p is below 1 or that has epochs, since every sample of a batch needs them");
      if (fields.step != "Layout" && fields.step != "AsTensor") last_output_ = fields.step;
    } else {
      parent.children.push_back({.name = fields.step, .position = position, .stream = ++streams_});
      read_node(parent.children.back(), fields, within);
      parent.holds_mosaic |= parent.children.back().holds_mosaic;
    }
    fields.require_all_read();
  }

  // Only the last part has the output steps.
  bool keeps_output() const {
    return wanted_part_.value_or(part_) == part_ && recipe_.stage == Stage::kWhole;
  }
  bool can_draw_mosaic() const { return can_draw_mosaic_; }

  // A step that is called by itself draws as the only step of a recipe does.
  void count_an_enclosing_sequence() { ++streams_; }

 private:
  void read_node(Node& node, Fields& fields, Within within) {
    if (const Field p = fields["p"]; p.is_given()) node.probability = p.number({0, 1});
    within.never |= node.probability == 0;
    if (fields.step == "OneOf") {
      node.kind = Node::Kind::kChoice;
      node.weights = read_weights(fields);
      within.chance = within.choice = true;
    } else if (fields.step == "SomeOf") {
      read_selection(node, fields);
      within.chance = within.choice = true, within.disorder |= node.repeats || node.shuffles;
    } else if (fields.step != "Compose") {
      return read_step(node, fields, within);
    } else if (const Field epochs = fields["epochs"]; epochs.is_given()) {
      read_epochs(node, epochs);
      within.chance = true, within.never |= node.is_off;
    }
    within.chance |= node.probability < 1;
    if (recipe_.stage == Stage::kScaling) node = {};
    constexpr int64_t kMostVisits = 1 << 16;
    within.visits *= node.repeats ? std::max(node.picks, 1) : 1;
    require(within.visits <= kMostVisits, "SomeOf: nested repeats may run a step ", within.visits,
            " times, past the limit of ", kMostVisits);
    for (Fields& child : fields.steps) read_into(node, child, within);
    require(node.weights.empty() || node.weights.size() == node.children.size(), fields.step,
            " cannot hold a step that shapes the output");
  }

  static void read_selection(Node& node, Fields& fields) {
    constexpr int kMostRepeats = 64;
    node.kind = Node::Kind::kSelection;
    node.weights = read_weights(fields);
    node.repeats = fields["replace"].flag(), node.shuffles = fields["shuffle"].flag();
    const int64_t possible = std::ssize(node.weights) - std::ranges::count(node.weights, 0);
    node.picks = int(fields["n"].integer(0, node.repeats ? kMostRepeats : possible));
  }

  void read_epochs(Node& node, const Field& field) {
    if (field.count() != 2) field.refuse("(first, end)");
    const int64_t first = field.item(0).integer(0, INT32_MAX);
    node.epochs = {first,
                   field.item(1).is_given() ? field.item(1).integer(first, INT32_MAX) : INT64_MAX};
    if (!epoch_) {
      recipe_.has_epochs = true;
      return;
    }
    node.is_off = !node.runs_in(*epoch_);
    node.epochs.reset();
  }

  // Rows move through a whole recipe at once, so a later part can only be shown them unmoved.
  void check_order(const Step& step, const std::string& name, Within within) {
    require(!step.mosaic || (!has_step_ && !within.choice),
            "Mosaic must be the first step of a recipe, and not within a OneOf");
    require(!(step.reads_boxes || step.reads_mask) || !has_moved_before_python_, name,
            " reads labels, so it cannot follow a Lambda that follows a step of geometry");
    require(!within.disorder || (step.does != Does::kCallPython && step.does != Does::kMixSamples),
            name, " cannot be among steps that run in a random order, or more than once");
    has_step_ = true, has_moved_ |= moves(step.does);
    has_moved_before_python_ |=
        has_moved_ && step.does == Does::kCallPython && !step.calls_on_fields;
  }

  // The step as the wanted stage has it, if it has it at all.
  std::optional<Step> for_stage(const Step& step) const {
    if (recipe_.stage == Stage::kWhole) return step;
    if (recipe_.stage == Stage::kMixing) {
      return step.does == Does::kMixSamples ? std::optional(step) : std::nullopt;
    }
    if (!step.mosaic) return std::nullopt;
    const auto scaled = [mosaic = *step.mosaic](Size input) { return mosaic.scaled(input); };
    return Step{
        Does::kMovePixels, [=](Draw& draw) { draw.resize(scaled(draw.size())); }, {}, scaled};
  }

  void read_step(Node& node, Fields& fields, Within within) {
    const Step step = step_named(fields.step)(fields);
    if (recipe_.takes_volumes && !step.takes_volumes) refuse_for_volumes(fields.step);
    if (step.per_channel || step.keeps_statistics) recipe_.needer_of_volumes = fields.step;
    const bool mixes = step.does == Does::kMixSamples;
    require(last_output_.empty() || (step.may_follow_normalize && !recipe_.output.grid),
            fields.step, " cannot follow ", last_output_,
            ": Normalize and GridSplit come last, but for erasing and mixing after Normalize");
    require(mixes || last_mix_.empty(), fields.step, " cannot follow ", last_mix_,
            ": only Normalize can");
    if (mixes) read_mixing(step, fields.step);
    check_order(step, fields.step, within);
    recipe_.blends |= step.blends, recipe_.cuts |= step.cuts, recipe_.pastes |= step.pastes;

    recipe_.is_fixed &= step.is_fixed;
    recipe_.darkest = std::min(recipe_.darkest, step.darkest);

    const int64_t part = part_;
    part_ += step.does == Does::kCallPython;
    if (wanted_part_ && (part != wanted_part_ || step.does == Does::kCallPython)) {
      if (step.makes_floats && part < wanted_part_) recipe_.levels = {0, 1};
      return;  // the node stays an empty sequence
    }
    if (const std::optional<Step> kept = for_stage(step)) keep(node, *kept, within);
  }

  void keep(Node& node, const Step& step, Within within) {
    node.kind = Node::Kind::kStep;
    node.step = step;
    node.follows_normalize = recipe_.output.normalize && recipe_.stage == Stage::kWhole;
    if (recipe_.stage == Stage::kScaling) node.probability = 1;
    if (step.mosaic) {
      recipe_.mosaic = step.mosaic;
      node.holds_mosaic = true, can_draw_mosaic_ = !within.never;
    }
    recipe_.reads_boxes |= step.reads_boxes && !within.never;
    recipe_.reads_mask |= step.reads_mask && !within.never;
    recipe_.calls_on_fields |= step.calls_on_fields;
    if (step.refuses_labels) recipe_.refuser_of_labels = node.name;
    recipe_.moves_pixels |= moves(step.does);
    recipe_.clamps |= adjusts(step.does) && !recipe_.makes_floats;
    recipe_.has_size_step |= step.fixed_size || step.size_for || step.extent_for || step.mosaic;
    recipe_.has_channel_rule |= bool(step.channels_for);
    recipe_.makes_floats |= step.makes_floats;
  }

  void read_mixing(const Step& step, const std::string& name) {
    require(last_mix_.empty() || step.classes == recipe_.classes, name, " and ", last_mix_,
            " must have the same num_classes");
    last_mix_ = name;
    recipe_.classes = step.classes;
  }

  static std::vector<double> read_weights(Fields& fields) {
    const Field field = fields["weights"];
    const size_t choices = fields.steps.size();
    require(choices > 0, fields.step, ": steps must be one or more");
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
  std::optional<int64_t> wanted_part_, epoch_;
  bool has_step_ = false, has_moved_ = false, has_moved_before_python_ = false;
  bool can_draw_mosaic_ = false;
};

}  // namespace

Recipe::Recipe(std::string_view program, std::optional<Stage> wanted_stage) {
  Fields fields = Fields::parse(program);
  Reader reader(*this);
  reader.read_options(fields);
  stage = wanted_stage.value_or(stage);
  if (fields.step != "Compose") reader.count_an_enclosing_sequence();
  reader.read_into(root, fields, {});
  if (!reader.keeps_output()) output = {};
  if (stage != Stage::kWhole) levels = {}, units = {};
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
  require(mixing_steps <= 1, "a sample can be mixed only once; put the mixing steps in a OneOf");
  mixes = mixing_steps;
  require(!mixes || !output.grid, "a recipe cannot both mix samples and end in GridSplit");

  if (reader.can_draw_mosaic()) scaling = std::make_shared<const Recipe>(program, Stage::kScaling);
  removes_objects = drops_hidden || pastes;
  aligns_objects = removes_objects || tightens_boxes;
  works_by_object = aligns_objects || scaling || stage != Stage::kWhole;
  require(!takes_volumes || !(works_by_object || inverse_of),
          "drop_hidden, tight_boxes and invert are for flat images, not volumes");
}

std::optional<Size> Recipe::output_size(Size input) const {
  return inverse_of ? inverse_of : forward_size(input);
}

std::optional<Size> Recipe::forward_size(Size input) const {
  return has_size_step ? size_after(root, {mosaic ? mosaic->canvas() : input}).size : input;
}

std::optional<Size> Recipe::fixed_output_size() const {
  if (inverse_of) return inverse_of;
  return mosaic ? forward_size({}) : size_after(root, {}).size;
}

void Recipe::require_to_take(Role role) const {
  require(role == Role::kImage || refuser_of_labels.empty(), refuser_of_labels,
          " blends copies that have moved apart, so ", name_of(role), " cannot follow it");
  require(
      role != Role::kMask || knows_mask_fill,
      "the steps of this recipe asked for different fills of masks, but one must serve them all; "
      "use recipe.changed(mask_fill=...)");
}

void Recipe::require_whole_image_for(Role role) const {
  require_to_take(role);
  require(!output.grid, "GridSplit has no meaning for ", name_of(role),
          ", which may fall in any tile; split after the recipe");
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
