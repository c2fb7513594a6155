// A step is one function, in a file of steps/. It reads and checks its fields once, when the recipe
// is prepared, and returns how to draw: how random numbers become maps and pixel operations.
#pragma once

#include <functional>

#include "core/levels.h"
#include "core/random.h"
#include "recipe/drawn_sample.h"
#include "recipe/program.h"

namespace augfuse {

// What a step declares that it does. `Draw` holds it to that.
enum class Does {
  kMovePixels,     // labels must follow it
  kSetValues,      // in the image's own units
  kAdjustValues,   // between black and white, to which it clamps
  kMoveAndAdjust,  // as a policy does
  kJoinSamples,    // on one canvas, which moves them too
  kMixSamples,
  kCallPython,
};

inline bool moves(Does does) {
  return does == Does::kMovePixels || does == Does::kMoveAndAdjust || does == Does::kJoinSamples;
}
inline bool adjusts(Does does) {
  return does == Does::kAdjustValues || does == Does::kMoveAndAdjust;
}

// What an image's values are, at some point of a recipe.
struct Values {
  DType type;
  Levels levels;
  bool are_normalized = false;
  bool are_known = true;             // if not, floats stand in for them
  std::optional<double> units = {};  // the white of fills and thresholds, if not the image's own
  std::optional<float> blank = {};   // what a fill that is not given is, if not black
  bool are_unbounded = false;        // a volume's, unless it was told of a white
};

// From the channels that a step is given to those that it leaves. Throws if they do not suit it.
using ChannelRule = std::function<int(int)>;

// From a volume's extent, if known, to what a step makes of it, unless that varies by draw.
using ExtentRule = std::function<std::optional<Extent>(const std::optional<Extent>&)>;

// A field that holds one value for all channels, or one for each. Without any, it is black.
struct Fill {
  std::vector<double> values;
  ChannelRule rule = {};

  Fill() = default;
  explicit Fill(const Field& field);
};

struct Resizing {
  Interpolation interpolation = Interpolation::kBilinear;
  bool antialiases = true;
  bool aligns_corners = false;  // the outer pixels' centres, and not the image's edges

  Map map(Size from, Size to) const;
};

struct Company;

// What one step draws with, and into, for one sample.
class Draw {
 public:
  RandomStream random;
  const bool opens_recipe;
  const Company* const company;  // null if the sample comes alone, without its labels

  Draw(RandomStream random, bool opens_recipe, const Company* company, Does does, Values values,
       DrawnSample& sample, Note* note)
      : random(random),
        opens_recipe(opens_recipe),
        company(company),
        does_(does),
        values_(values),
        sample_(sample),
        note_(note) {}

  Size size() const { return sample_.size; }  // of the step's input, until it adds a map
  const DrawnSample& so_far() const { return sample_; }
  bool is_volume() const { return bool(sample_.volume); }
  DrawnVolume& volume() const { return *sample_.volume; }
  bool knows_type() const { return values_.are_known; }
  DType type() const { return values_.type; }
  bool has_integers() const { return !info(values_.type).is_float; }
  // Those of floats are only assumed, unless the step declares that it adjusts values.
  Levels levels() const;
  bool is_unbounded() const { return values_.are_unbounded; }
  // What results are clamped to, which for unbounded values is nothing.
  Levels limits() const;
  // From the recipe's units to the image's.
  double value_of(double given) const;
  std::vector<float> values_of(const Fill& fill) const;
  bool counts_in_levels() const { return values_.units ? values_.units > 1 : has_integers(); }
  // Also for steps that do not adjust values, which then take floats to run from 0 to 1.
  Levels assumed_levels() const { return values_.levels; }

  // These name a parameter for `Compose.draws`.
  double uniform(const char* name, Interval interval);
  // This one takes no random number for a fixed value.
  double within(const char* name, Interval interval);
  int whole(const char* name, Interval interval);
  double note(const char* name, double value);
  void note_row(const char* name, std::initializer_list<double> row);
  void note_block(Rect rect);
  void note_window(const Window& window);

  void add(Map map);
  void add(const PixelOp& operation);
  void add(Change change) { sample_.actions.emplace_back(change); }
  // These work on a whole stored image, which they keep in its own type.
  void add(const Convolution& filter) { add_on_whole(filter); }
  void add(const Measurement& measurement) { add_on_whole(measurement); }
  void add(const Effect& effect) { add_on_whole(effect); }
  void add(ImageMap map) { add_on_whole(std::move(map)); }
  void add(Join join) { add_on_whole(join); }
  // Returns where they start in the table that operations read.
  int add_numbers(std::span<const float> numbers);
  void look_through(const Window& window) { add(Map::of_window(size(), window)); }
  void resize(Size to, Resizing how = {});
  void mix(const Mix& mix) { sample_.mix = mix, sample_.mix.is_drawn = true; }
  void start_on_canvas(Size size, std::vector<Placement> images, const Fill& fill);

 private:
  void add_on_whole(Action action);
  void require_storable() const;

  Does does_;
  Values values_;
  DrawnSample& sample_;
  Note* note_;
};

// What a recipe must know of its mosaic, beyond how to draw it.
struct MosaicFacts {
  int size, pool;
  std::function<void(Draw&)> draw_alone;  // for a sample that does not draw it

  Size canvas() const { return {2 * size, 2 * size}; }
  Size scaled(Size input) const;
};

struct Step {
  Does does;
  std::function<void(Draw&)> draw;
  // A size step has one of these two. The second gives no size where that varies by draw.
  std::optional<Size> fixed_size = {};
  std::function<std::optional<Size>(Size input)> size_for = {};
  ChannelRule channels_for = {};
  bool makes_floats = false;  // that run from 0 to 1
  bool may_follow_normalize = false;
  bool sets_channels = false;
  bool refuses_labels = false;
  bool calls_on_fields = false;  // Python then takes the labels through each part in turn
  int classes = 0;               // that a mixing step was told of
  bool is_fixed = false;         // it does the same to every sample
  double darkest = 0;            // if it makes floats, the value that becomes their black
  bool reads_boxes = false, reads_mask = false;       // to draw
  bool blends = false, cuts = false, pastes = false;  // as it mixes
  std::optional<MosaicFacts> mosaic = {};
  bool takes_volumes = false;
  ExtentRule extent_for = {};
  bool per_channel = false;  // it draws for each of a volume's in turn
  bool keeps_statistics = false;
  bool unbinds_values = false;
  std::optional<double> lasting_fill = {};  // for later steps too, whether this is drawn or not

  Step for_volumes(bool draws_per_channel = false) && {
    takes_volumes = true, per_channel = draws_per_channel;
    return std::move(*this);
  }

  Step fixed_if(bool condition = true) && {
    is_fixed = condition;
    return std::move(*this);
  }

  Step with(ChannelRule rule) && {
    channels_for = std::move(rule);
    return std::move(*this);
  }
};

using StepFunction = Step (*)(Fields&);

bool define_step(std::string_view name, StepFunction function);
StepFunction step_named(std::string_view name);

inline constexpr std::string_view kVolumePrefix = "volumes.";

// These start the function for the Python class `Name`. Its argument is `fields`.
#define AF_STEP(Name) AF_NAMED_STEP(Name, #Name)
#define AF_VOLUME_STEP(Name) AF_NAMED_STEP(Name, "volumes." #Name)
#define AF_NAMED_STEP(Name, text)                                                 \
  Step read_##Name(Fields& fields);                                               \
  [[maybe_unused]] const bool is_defined_##Name = define_step(text, read_##Name); \
  Step read_##Name([[maybe_unused]] Fields& fields)

// A length in whole pixels. Halves go to the even side, as Python's `round` takes them.
int nearest_pixels(double length);

// The shorter side becomes `shorter`, unless the longer would pass `longest`. Either may be 0.
Size scaled_size(Size input, int shorter, int longest);

// For a step that draws a number for each channel, without knowing how many there are.
inline constexpr int kMostDrawnChannels = 32;
ChannelRule few_channels(const Fields& fields);

// For a colour step.
ChannelRule grey_or_rgb(const Fields& fields);

}  // namespace augfuse
