// The operators behind `augfuse.Compose`. The draws are a function of (ids, epoch, view), so the
// image, its mask and its points go through separate stateless operators and still move together.
#include "bindings/dali/call.h"
#include "core/error.h"
#include "core/random.h"
#include "dali/operators/random/rng_base.h"
#include "ops/recipe/apply.h"
#include "ops/recipe/labels.h"

namespace augfuse::dali_binding {
namespace {

std::vector<int64_t> read_integers(const dali::OpSpec& spec, const dali::Workspace& workspace,
                                   const char* name) {
  if (!spec.HasTensorArgument(name)) return {spec.GetArgument<int64_t>(name)};
  const auto& batch = workspace.ArgumentInput(name);
  std::vector<int64_t> values;
  for (int sample = 0; sample < batch.num_samples(); ++sample) {
    Identities::append(values, view(batch, sample), name);
    require(std::ssize(values) == sample + 1, name, " of sample ", sample, " must be one integer");
  }
  return values;
}

Recipe recipe_of(const dali::OpSpec& spec) {
  return Recipe(spec.GetArgument<std::string>("program"));
}

int count_outputs(const dali::OpSpec& spec) {
  const std::optional<Grid> grid = recipe_of(spec).grid;
  return grid ? grid->outputs() : 1;
}

template <class Backend>
struct RecipeOperator : PureOperator<Backend> {
  explicit RecipeOperator(const dali::OpSpec& spec)
      : PureOperator<Backend>(spec), recipe(recipe_of(spec)) {}

  Identities identities(const dali::Workspace& workspace) const {
    const dali::OpSpec& spec = this->spec_;
    return {read_integers(spec, workspace, "ids"), read_integers(spec, workspace, "epoch"),
            read_integers(spec, workspace, "view")};
  }

  // The shapes of input 1, the images, which may lie on any device and are not read.
  Batch image_shapes(const dali::Workspace& workspace, Layout layout) const {
    const auto& shapes = workspace.GetInputShape(1);
    Batch images;
    for (int sample = 0; sample < shapes.num_samples(); ++sample) {
      const auto extents = shapes.tensor_shape_span(sample);
      const Shape shape(extents.begin(), extents.end());
      images.append({nullptr, type_of(workspace.GetInputDataType(1)), shape, Shape(shape.size())},
                    layout, "image");
    }
    return images;
  }

  const Recipe recipe;
};

template <class Backend>
struct RecipeImage : RecipeOperator<Backend> {
  using RecipeOperator<Backend>::RecipeOperator;

  void RunImpl(dali::Workspace& workspace) override {
    Call<Backend> call(workspace, input_layout(this->spec_, workspace, 0));
    const Recipe& recipe = this->recipe;
    require_max_value_for_floats(recipe.max_value || !recipe.needs_white, call.input().type);
    augment_images(call.context(), recipe, this->identities(workspace), call.input());
  }
};

template <class Backend>
struct RecipeMask : RecipeOperator<Backend> {
  using RecipeOperator<Backend>::RecipeOperator;

  void RunImpl(dali::Workspace& workspace) override {
    const Layout layout = input_layout(this->spec_, workspace, 1);
    Call<Backend> call(workspace, mask_layout(layout, workspace.GetInputDim(0)), "mask");
    augment_masks(call.context(), this->recipe, this->identities(workspace),
                  this->image_shapes(workspace, layout), call.input());
  }
};

struct RecipeRows : RecipeOperator<dali::CPUBackend> {
  using RecipeOperator::RecipeOperator;

  void RunImpl(dali::Workspace& workspace) override {
    const int columns = spec_.GetArgument<int>("columns");
    const Batch images = image_shapes(workspace, input_layout(spec_, workspace, 1));
    const auto& input = workspace.Input<dali::CPUBackend>(0);
    const int samples = input.num_samples();
    Argument given(rows_name(columns), columns);
    dali::TensorListShape<> row_shapes(samples, 2), flag_shapes(samples, 1);
    for (int sample = 0; sample < samples; ++sample) {
      given.append(view(input, sample));
      const int64_t count = std::ssize(given.item(sample)) / columns;
      row_shapes.set_tensor_shape(sample, Shape{count, columns});
      flag_shapes.set_tensor_shape(sample, Shape{count});
    }

    auto &rows = workspace.Output<dali::CPUBackend>(0),
         &flags = workspace.Output<dali::CPUBackend>(1);
    rows.Resize(row_shapes, type_id(MovedRows::type_for(type_of(input.type()))),
                dali::BatchContiguity::Contiguous);
    flags.Resize(flag_shapes, DALI_BOOL, dali::BatchContiguity::Contiguous);
    const Identities who = identities(workspace);
    for (int sample = 0; sample < samples; ++sample) {
      move_rows(recipe, who, images, sample, given.item(sample), columns)
          .write(view(rows, sample), view(flags, sample));
    }
  }
};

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
    .AddArg("ids", "An integer that identifies each sample.", DALI_INT64, true)
    .AddArg("epoch", "The epoch of each sample.", DALI_INT64, true)
    .AddOptionalArg<int64_t>("view", "Tells apart several draws of one sample.", 0, true)
    .AddOptionalArg<std::string>("layout", kLayoutDoc, nullptr);

DALI_SCHEMA(augfuse__RecipeImage)
    .DocStr("Runs a recipe on images. Call an ``augfuse.Compose`` rather than this.")
    .NumInput(1)
    .OutputFn(count_outputs)
    .AllowSequences()
    .AddParent("augfuse__RecipeArguments");
DALI_REGISTER_OPERATOR(augfuse__RecipeImage, RecipeImage<dali::CPUBackend>, dali::CPU);
DALI_REGISTER_OPERATOR(augfuse__RecipeImage, RecipeImage<dali::GPUBackend>, dali::GPU);

DALI_SCHEMA(augfuse__RecipeMask)
    .DocStr(
        "Runs a recipe on masks, given their images. Call an ``augfuse.Compose`` rather than this.")
    .NumInput(2)
    .InputDevice(1, dali::InputDevice::Metadata)
    .OutputFn(count_outputs)
    .AllowSequences()
    .AddParent("augfuse__RecipeArguments");
DALI_REGISTER_OPERATOR(augfuse__RecipeMask, RecipeMask<dali::CPUBackend>, dali::CPU);
DALI_REGISTER_OPERATOR(augfuse__RecipeMask, RecipeMask<dali::GPUBackend>, dali::GPU);

DALI_SCHEMA(augfuse__RecipeRows)
    .DocStr(
        "Moves keypoints or boxes, given their images. Call an ``augfuse.Compose`` rather than "
        "this.")
    .NumInput(2)
    .InputDevice(1, dali::InputDevice::Metadata)
    .NumOutput(2)
    .AllowSequences()
    .AddArg("columns", "2 for keypoints, 4 for boxes.", DALI_INT32)
    .AddParent("augfuse__RecipeArguments");
DALI_REGISTER_OPERATOR(augfuse__RecipeRows, RecipeRows, dali::CPU);

DALI_SCHEMA(augfuse__FreshIds)
    .DocStr("A random 64-bit id per sample, from the pipeline's seed and ``device_id``.")
    .NumInput(0)
    .NumOutput(1)
    .AddRandomSeedArg()
    .AddRandomStateArg();
DALI_REGISTER_OPERATOR(augfuse__FreshIds, FreshIds, dali::CPU);
