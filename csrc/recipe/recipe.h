// A recipe, prepared from its program: a tree of steps with its options and output steps.
#pragma once

#include <memory>

#include "ops/range_check.h"
#include "recipe/node.h"
#include "recipe/role.h"
#include "recipe/steps/output.h"

namespace augfuse {

// One of the recipes of a `Views`, which turns the caller's view into view * count + index.
struct ViewShare {
  int index = 0, count = 1;
};

// A program may ask for only one stage of its recipe.
enum class Stage {
  kWhole,
  kScaling,  // brings images and masks to the mosaic's scale, and checks all labels
  kMixing,   // mixes samples that have been through the rest, with their objects
};

class Recipe {
 public:
  // Throws unless every field of every step is within its limits.
  //
  // Steps that call Python cut a recipe into parts. A program whose "part" is given keeps only the
  // steps of that part, and each of them draws as it does in the whole.
  // One whose "epoch" is given knows which of its groups run, and so perhaps its size.
  explicit Recipe(std::string_view program, std::optional<Stage> stage = {});

  // These describe the image before any output step. The first three give nothing where draws could
  // differ, and the others then throw.
  std::optional<Size> output_size(Size input) const;
  std::optional<Size> fixed_output_size() const;       // if every input gives the same
  std::optional<Size> forward_size(Size input) const;  // whatever `inverse_of` says
  int output_channels(int input) const;
  Values output_values(DType input) const;
  bool has_size_step = false, has_channel_rule = false, makes_floats = false;

  bool takes_volumes = false;     // and nothing else
  std::string needer_of_volumes;  // a step whose fields have no meaning for flat images

  uint64_t seed = 0;
  ViewShare view;
  GivenLevels levels;
  std::optional<double> units;
  double darkest = 0;  // that a later `Window` shows, if that is below 0
  double mask_fill = 0;
  bool knows_mask_fill = true;
  std::string refuser_of_labels;  // a step that none can follow
  bool calls_on_fields = false;
  bool may_return_input = false;  // of a call on one array, if nothing was drawn
  // Each field of keypoints names one of these permutations. An empty one keeps the order.
  std::vector<std::vector<int>> keypoint_flips;
  double min_visibility = 0, min_area = 0;  // of a box that counts as visible
  std::array<double, 2> min_size = {1, 1};  // its height and width
  // If given, the recipe runs backwards to an image of this size. What stands for the image is then
  // a mask with a fill of 0, which shows what the output saw.
  std::optional<Size> inverse_of;
  Node root;
  OutputSteps output;

  Stage stage = Stage::kWhole;
  std::optional<MosaicFacts> mosaic;
  std::shared_ptr<const Recipe> scaling;  // that stage, if a sample can draw the mosaic
  bool drops_hidden = false, tightens_boxes = false;
  bool blends = false, cuts = false, pastes = false;
  // What those ask of a sample's fields. Each is true wherever a later one is.
  bool works_by_object = false;  // they have an axis of objects
  bool aligns_objects = false;   // which is equally long in all
  bool removes_objects = false;
  bool reads_boxes = false, reads_mask = false;
  bool has_epochs = false;
  void require_to_take(Role role) const;
  // Also throws if it ends in tiles.
  void require_whole_image_for(Role role) const;

  bool moves_pixels = false;
  bool clamps = false;  // to its input's black and white
  bool mixes = false;
  int classes = 0;       // of the labels that it mixes, if it was told
  bool is_fixed = true;  // all its steps declare that they do the same to every sample
  bool needs_levels() const { return clamps || (!makes_floats && (output.normalize || units)); }
  // Whether values on another scale would come out wrong.
  bool trusts_levels() const {
    return needs_levels() && (clamps || units || output.normalize->trusts_levels());
  }
  mutable RangeCheck::CallCount checked_calls = 0;
};

// The recipe of a program, which is prepared only the first time that a thread asks for it.
std::shared_ptr<const Recipe> prepared(const std::string& program);

}  // namespace augfuse
