// The operators behind `augfuse.Compose`. One of them takes an image and all its fields that lie on
// the same device, and draws once for them all. The draws are a function of (ids, epoch, view), so
// fields on another device go through a second operator and still move with the image.
#include "bindings/dali/recipe_arguments.h"
#include "core/error.h"
#include "core/random.h"
#include "dali/operators/random/rng_base.h"
#include "recipe/apply.h"
#include "recipe/labels/rows.h"
#include "recipe/mixing.h"
#include "recipe/region.h"

namespace augfuse::dali_binding {
namespace {

template <bool moves_image>
int count_outputs(const dali::OpSpec& spec) {
  const std::optional<Grid> grid = prepared(spec.GetArgument<std::string>("program"))->output.grid;
  const int tiles = grid ? grid->outputs() : 1;
  int count = moves_image ? tiles : 0;
  for (Role role : roles_of(spec))
    count += has_pixels(role) ? tiles : role == Role::kVisible ? 0 : 2;
  return count;
}

template <class Backend, bool moves_image>
class RecipeOperator : public PureOperator<Backend> {
 public:
  explicit RecipeOperator(const dali::OpSpec& spec)
      : PureOperator<Backend>(spec),
        recipe_(spec.GetArgument<std::string>("program")),
        roles_(roles_of(spec)),
        flips_(spec.GetRepeatedArgument<int>("flips")) {
    require(std::ssize(roles_) + 1 == spec.NumRegularInput() && flips_.size() == roles_.size(),
            "each input after the image needs a role and a flip");
    roles_.insert(roles_.begin(), Role::kImage);
  }

  void RunImpl(dali::Workspace& workspace) override {
    const dali::OpSpec& spec = this->spec_;
    const Layout layout = input_layout(spec, workspace, 0);
    Batch images = image_shapes(workspace, layout);
    const bool has_sizes = spec.HasTensorArgument("sizes");
    if (has_sizes) set_sizes(workspace.ArgumentInput("sizes"), images);
    const Identities who = identities_of(spec, workspace);
    PoolThreads threads(workspace);
    const std::vector<DrawnSample> samples = draw_batch(recipe_, who, images, threads);

    int output = 0;
    for (int input = moves_image ? 0 : 1; input < std::ssize(roles_); ++input) {
      const Role role = roles_[input];
      if (role == Role::kVisible) continue;
      if (!has_pixels(role)) {
        move_table(workspace, samples, input, output);
        output += 2;
        continue;
      }
      Call<Backend> call(workspace, this->memory_,
                         input ? field_layout(workspace, input, role, layout) : layout,
                         name_of(role), input, output);
      const Batch& field = call.input();
      if (role == Role::kImage) {
        require_max_value_for_floats(recipe_.levels.max_value || !recipe_.needs_levels(),
                                     field.type);
      }
      if (role != Role::kImage || (!has_sizes && field.type == images.type)) {
        apply(call.context(), recipe_, samples, images.samples, role, field);
      } else {
        // White, and so each pixel operation, depends on an image's type.
        Batch given{field.type, images.samples};
        auto own = field.type == images.type ? samples : draw_batch(recipe_, who, given, threads);
        for (int64_t i = 0; has_sizes && i < given.size(); ++i) {
          start_from(given.samples[i].first.size = field[i].first.size, own[i]);
        }
        apply(call.context(), recipe_, own, given.samples, role, field);
      }
      output += recipe_.output.grid ? recipe_.output.grid->outputs() : 1;
    }
  }

 private:
  void move_table(dali::Workspace& workspace, const std::vector<DrawnSample>& samples, int input,
                  int output) const {
    require(std::is_same_v<Backend, dali::CPUBackend>, "keypoints and boxes are moved on the CPU");
    const Role role = roles_[input];
    const auto& given = workspace.Input<dali::CPUBackend>(input);
    const bool has_flags = input + 1 < std::ssize(roles_) && roles_[input + 1] == Role::kVisible;
    std::vector<dali::TensorShape<>> row_shapes, flag_shapes;
    for (int sample = 0; sample < given.num_samples(); ++sample) {
      Shape shape = shape_of_rows(role, view(given, sample).shape);
      row_shapes.emplace_back(shape);
      require(row_shapes.back().size() == row_shapes[0].size(), name_of(role),
              " must have columns");
      shape.pop_back();
      flag_shapes.emplace_back(shape);
    }

    auto& rows = workspace.Output<dali::CPUBackend>(output);
    auto& flags = workspace.Output<dali::CPUBackend>(output + 1);
    rows.Resize(dali::TensorListShape<>(row_shapes),
                type_id(coordinate_type(type_of(given.type()))), dali::BatchContiguity::Contiguous);
    flags.Resize(dali::TensorListShape<>(flag_shapes), DALI_BOOL,
                 dali::BatchContiguity::Contiguous);
    for (int sample = 0; sample < given.num_samples(); ++sample) {
      Rows table{view(given, sample), {}};
      if (has_flags) table.visible = view(workspace.Input<dali::CPUBackend>(input + 1), sample);
      move_rows(recipe_, samples[sample], role, flips_[input - 1], table,
                {view(rows, sample), view(flags, sample)});
    }
  }

  const Recipe recipe_;
  std::vector<Role> roles_;       // of each input
  const std::vector<int> flips_;  // of each input after the image
};

template <class Backend>
using WithImage = RecipeOperator<Backend, true>;
template <class Backend>
using BesideImage = RecipeOperator<Backend, false>;

// From images' sizes to the corner (x, y) and the extent of the part that each one's draw reads.
class RegionOperator : public PureOperator<dali::CPUBackend> {
 public:
  explicit RegionOperator(const dali::OpSpec& spec)
      : PureOperator<dali::CPUBackend>(spec), recipe_(spec.GetArgument<std::string>("program")) {}

  void RunImpl(dali::Workspace& workspace) override {
    Batch images{DType::kFloat32, {}};  // the region does not depend on the type
    set_sizes(workspace.Input<dali::CPUBackend>(0), images);
    PoolThreads threads(workspace);
    const auto samples = draw_batch(recipe_, identities_of(spec_, workspace), images, threads,
                                    {.knows_type = false});
    auto &corners = workspace.Output<dali::CPUBackend>(0),
         &extents = workspace.Output<dali::CPUBackend>(1);
    for (auto* output : {&corners, &extents}) {
      output->Resize(dali::uniform_list_shape(images.size(), {2}), DALI_INT32,
                     dali::BatchContiguity::Contiguous);
    }
    for (int sample = 0; sample < images.size(); ++sample) {
      const Window region = region_read_by(samples[sample]);
      std::ranges::copy(std::array{region.x.first, region.y.first},
                        corners.mutable_tensor<int>(sample));
      std::ranges::copy(std::array{region.size.width, region.size.height},
                        extents.mutable_tensor<int>(sample));
    }
  }

 private:
  const Recipe recipe_;
};

// A recipe's mixing steps, on the images or else on the labels, which lie on the CPU.
template <class Backend, bool mixes_images>
class MixOperator : public PureOperator<Backend> {
 public:
  explicit MixOperator(const dali::OpSpec& spec)
      : PureOperator<Backend>(spec), recipe_(spec.GetArgument<std::string>("program")) {}

  void RunImpl(dali::Workspace& workspace) override {
    const dali::OpSpec& spec = this->spec_;
    const Layout layout = input_layout(spec, workspace, 0);
    const std::vector<int64_t> flags =
        spec.HasTensorArgument("valid") ? read_integers(spec, workspace, "valid") : Shape();
    const Mixing mixing(recipe_, identities_of(spec, workspace), image_shapes(workspace, layout),
                        {flags.begin(), flags.end()});
    if constexpr (mixes_images) {
      Call<Backend> call(workspace, this->memory_, layout);
      mixing.mix_images(call.context(), call.input());
    } else {
      const auto& given = workspace.Input<dali::CPUBackend>(1);
      std::vector<Tensor> labels;
      for (int row = 0; row < given.num_samples(); ++row) labels.push_back(view(given, row));
      const auto [classes, shares] = mixing.mix_labels(labels);
      auto& soft = workspace.Output<dali::CPUBackend>(0);
      soft.Resize(dali::uniform_list_shape(given.num_samples(), {classes}), DALI_FLOAT,
                  dali::BatchContiguity::Contiguous);
      for (int row = 0; row < given.num_samples(); ++row) {
        write_coordinates(std::span(shares).subspan(row * classes, classes), view(soft, row));
      }
    }
  }

 private:
  const Recipe recipe_;
};

template <class Backend>
using MixImages = MixOperator<Backend, true>;
using MixLabels = MixOperator<dali::CPUBackend, false>;

// Its generator is the only state of a recipe, and DALI's checkpoints save it.
struct FreshIds : SelfSizing<dali::rng::OperatorWithRng<dali::Operator<dali::CPUBackend>>> {
  using SelfSizing::SelfSizing;

  void RunImpl(dali::Workspace& workspace) override {
    const int samples = workspace.GetRequestedBatchSize(0);
    const int device = spec_.GetArgument<int>("device_id");
    auto& ids = workspace.Output<dali::CPUBackend>(0);
    ids.Resize(dali::TensorListShape<>(samples, 0), DALI_INT64, dali::BatchContiguity::Contiguous);
    for (int sample = 0; sample < samples; ++sample) {
      auto random = GetSampleRNG(sample);
      const uint64_t low = random(), high = random();
      *ids.mutable_tensor<int64_t>(sample) = static_cast<int64_t>(philox(device, low, high)[0]);
    }
  }
};

}  // namespace
}  // namespace augfuse::dali_binding

using namespace augfuse::dali_binding;

DALI_SCHEMA(augfuse__RecipeArguments)
    .MakeAbstract()
    .AddArg("program", "The recipe, as ``augfuse.Compose`` writes it.", DALI_STRING)
    .AddOptionalArg("roles", "The role of each input after the image.", std::vector<int>{})
    .AddOptionalArg("flips", "Which keypoint flip each of those takes.", std::vector<int>{})
    .AddOptionalArg("gives", "Whether each of those is moved, or only read.", std::vector<bool>{})
    .AddArg("ids", "An integer that identifies each sample.", DALI_INT64, true)
    .AddArg("epoch", "The epoch of each sample.", DALI_INT64, true)
    .AddOptionalArg<int64_t>("view", "Tells apart several draws of one sample.", 0, true)
    .AddOptionalArg<std::vector<int>>(
        "sizes", "The height and width to draw for, if an image is a region or already resized.",
        nullptr, true)
    .AddOptionalArg<int64_t>("valid", "Whether each sample may be a partner.", nullptr, true)
    .AddOptionalArg<std::string>("layout", kLayoutDoc, nullptr);

DALI_SCHEMA(augfuse__Region)
    .DocStr("What a recipe will read of each image. Call ``recipe.decode`` rather than this.")
    .NumInput(1)
    .NumOutput(2)
    .AddParent("augfuse__RecipeArguments");
DALI_REGISTER_OPERATOR(augfuse__Region, RegionOperator, dali::CPU);

DALI_SCHEMA(augfuse__Recipe)
    .DocStr(
        "Runs a recipe on images and their fields. Call an ``augfuse.Compose`` rather than this.")
    .NumInput(1, kMostInputs)
    .OutputFn(count_outputs<true>)
    .AllowSequences()
    .AddParent("augfuse__RecipeArguments");
DALI_REGISTER_OPERATOR(augfuse__Recipe, WithImage<dali::CPUBackend>, dali::CPU);
DALI_REGISTER_OPERATOR(augfuse__Recipe, WithImage<dali::GPUBackend>, dali::GPU);

DALI_SCHEMA(augfuse__RecipeFields)
    .DocStr(
        "Moves fields, given their images' shapes. Call an ``augfuse.Compose`` rather than this.")
    .NumInput(2, kMostInputs)
    .InputDevice(0, dali::InputDevice::Metadata)
    .OutputFn(count_outputs<false>)
    .AllowSequences()
    .AddParent("augfuse__RecipeArguments");
DALI_REGISTER_OPERATOR(augfuse__RecipeFields, BesideImage<dali::CPUBackend>, dali::CPU);
DALI_REGISTER_OPERATOR(augfuse__RecipeFields, BesideImage<dali::GPUBackend>, dali::GPU);

DALI_SCHEMA(augfuse__MixImages)
    .DocStr("Mixes the images of a batch. Call an ``augfuse.Compose`` rather than this.")
    .NumInput(1)
    .NumOutput(1)
    .AllowSequences()
    .AddParent("augfuse__RecipeArguments");
DALI_REGISTER_OPERATOR(augfuse__MixImages, MixImages<dali::CPUBackend>, dali::CPU);
DALI_REGISTER_OPERATOR(augfuse__MixImages, MixImages<dali::GPUBackend>, dali::GPU);

DALI_SCHEMA(augfuse__MixLabels)
    .DocStr(
        "Mixes labels, given their images' shapes. Call an ``augfuse.Compose`` rather than this.")
    .NumInput(2)
    .InputDevice(0, dali::InputDevice::Metadata)
    .NumOutput(1)
    .AllowSequences()
    .AddParent("augfuse__RecipeArguments");
DALI_REGISTER_OPERATOR(augfuse__MixLabels, MixLabels, dali::CPU);

DALI_SCHEMA(augfuse__FreshIds)
    .DocStr("A random 64-bit id per sample, from the pipeline's seed and ``device_id``.")
    .NumInput(0)
    .NumOutput(1)
    .AddRandomSeedArg()
    .AddRandomStateArg();
DALI_REGISTER_OPERATOR(augfuse__FreshIds, FreshIds, dali::CPU);
