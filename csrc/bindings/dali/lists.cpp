// The operator for recipes whose samples see each other or their labels, or differ in size. One
// runs on each device that has outputs. Both read all that the draws and the objects depend on.
#include "bindings/dali/recipe_arguments.h"
#include "core/error.h"
#include "recipe/lists/sample_list.h"

namespace augfuse::dali_binding {
namespace {

using Gives = SampleList::Gives;

// Of every input, the image first.
std::vector<Role> all_roles(const dali::OpSpec& spec) {
  std::vector<Role> roles = roles_of(spec);
  roles.insert(roles.begin(), Role::kImage);
  return roles;
}

template <bool moves_image>
std::vector<bool> which_give(const dali::OpSpec& spec) {
  std::vector<bool> gives = spec.GetRepeatedArgument<bool>("gives");
  gives.insert(gives.begin(), moves_image);
  return gives;
}

template <bool moves_image>
int count_outputs(const dali::OpSpec& spec) {
  const std::optional<Grid> grid = prepared(spec.GetArgument<std::string>("program"))->output.grid;
  const std::vector<bool> gives = which_give<moves_image>(spec);
  int count = 0;
  for (size_t input = 0; Role role : all_roles(spec)) {
    if (!gives.at(input++) || role == Role::kVisible) continue;
    count += has_flags(role) ? 2 : grid && has_pixels(role) ? grid->outputs() : 1;
  }
  return count;
}

template <class Backend, bool moves_image>
class ListOperator : public PureOperator<Backend> {
 public:
  explicit ListOperator(const dali::OpSpec& spec)
      : PureOperator<Backend>(spec),
        recipes_{std::make_shared<const Recipe>(spec.GetArgument<std::string>("program"))},
        roles_(all_roles(spec)),
        flips_(spec.GetRepeatedArgument<int>("flips")),
        gives_(which_give<moves_image>(spec)) {
    require(std::ssize(roles_) == spec.NumRegularInput() && flips_.size() + 1 == roles_.size() &&
                gives_.size() == roles_.size(),
            "each input after the image needs a role, a flip and whether it gives anything");
  }

  void RunImpl(dali::Workspace& workspace) override {
    const dali::OpSpec& spec = this->spec_;
    const int samples = workspace.GetInputShape(0).num_samples();
    SampleList::Options options{input_layout(spec, workspace, 0)};
    if (spec.HasTensorArgument("valid")) {
      for (int64_t flag : read_integers(spec, workspace, "valid")) options.valid.push_back(flag);
    }
    if (spec.HasTensorArgument("sizes")) {
      Batch sizes;
      set_sizes(workspace.ArgumentInput("sizes"), sizes);
      for (const Clip& each : sizes.samples) options.sizes.push_back(each.first.size);
    }
    // Those of each sample lie together, so that flags follow their rows.
    std::vector<SampleList::Input> inputs;
    for (int sample = 0; sample < samples; ++sample) {
      inputs.push_back(input_at(workspace, 0, sample, options.layout));
    }
    for (int sample = 0; sample < samples; ++sample) {
      for (int field = 1; field < std::ssize(roles_); ++field) {
        inputs.push_back(input_at(workspace, field, sample, options.layout));
      }
    }

    Resources<Backend> resources(workspace, this->memory_);
    SampleList list(std::move(inputs), samples, recipes_, identities_of(spec, workspace), options);
    list.draw(resources.device(), nullptr);
    require_no_faults(list);
    std::vector<Tensor> outputs = resize_outputs(resources, list, samples);
    list.allocate(
        [next = outputs.begin()](int64_t, DType, const Shape&) mutable { return *next++; });
    list.run(resources.device(), nullptr);
    require_no_faults(list);
  }

 private:
  static constexpr bool kOnGpu = std::is_same_v<Backend, dali::GPUBackend>;

  static void require_no_faults(const SampleList& list) {
    for (size_t row = 0; const std::string& fault : list.faults()) {
      const std::string name = "sample " + std::to_string(row++);
      require(fault.empty(), fault.find(name) == fault.npos ? name + ": " : "", fault);
    }
  }

  SampleList::Input input_at(const dali::Workspace& workspace, int field, int sample,
                             Layout image) const {
    SampleList::Input input{.tensor = {}, .role = roles_[field], .sample = sample};
    input.gives = gives_[field] ? Gives::kOnItsDevice : Gives::kNothing;
    if (field > 0) input.flip = flips_[field - 1];
    if (field > 0 && has_pixels(input.role)) {
      input.channels_first = field_layout(workspace, field, input.role, image).channels_first;
    }
    if (input.role == Role::kImage && !recipes_[0]->takes_volumes) {
      require_max_value_for_floats(recipes_[0]->levels.max_value || !recipes_[0]->needs_levels(),
                                   type_of(workspace.GetInputDataType(field)));
    }
    if (field == 0 && !moves_image) {
      const auto extents = workspace.GetInputShape(0).tensor_shape_span(sample);
      input.tensor = {nullptr, type_of(workspace.GetInputDataType(0)),
                      Shape(extents.begin(), extents.end()), Shape(extents.size())};
    } else if (SampleList::is_read_on_host(input, recipes_)) {
      require(workspace.InputIsType<dali::CPUBackend>(field), name_of(input.role),
              " must be given on the CPU");
      input.tensor = view(workspace.Input<dali::CPUBackend>(field), sample);
      const bool gives_masks = input.role == Role::kInstances || input.role == Role::kPolygonMasks;
      require(!kOnGpu || !gives_[field] || gives_masks || input.role == Role::kVisible,
              name_of(input.role), " are moved on the CPU");
      if (kOnGpu && gives_[field]) input.gives = Gives::kBesideImage;
    } else {
      input.tensor = view(workspace.Input<Backend>(field), sample);
    }
    return input;
  }

  // Returns each sample's part of them, in the order in which the list asks for those.
  std::vector<Tensor> resize_outputs(Resources<Backend>& resources, SampleList& list,
                                     int samples) const {
    const int fields = int(roles_.size()) - 1;
    std::vector<std::vector<Tensor>> by_input(size_t(samples) * (fields + 1));
    for (int field = 0, number = 0; field <= fields; ++field) {
      const auto input_of = [&](int sample) {
        return field ? samples + int64_t{sample} * fields + field - 1 : sample;
      };
      for (size_t i = 0; i < list.outputs_of(0, input_of(0)).size(); ++i) {
        const SampleList::Output& first = list.outputs_of(0, input_of(0))[i];
        dali::TensorListShape<> shapes(samples, first.tensor.rank());
        for (int sample = 0; sample < samples; ++sample) {
          const Shape& shape = list.outputs_of(0, input_of(sample))[i].tensor.shape;
          require(std::ssize(shape) == first.tensor.rank(), name_of(roles_[field]),
                  " must have columns");
          shapes.set_tensor_shape(sample, shape);
        }
        auto& output = resources.resize_output(number++, shapes, first.tensor.type);
        output.SetLayout(first.layout ? layout_name(*first.layout, first.has_tile_axis) : "");
        for (int sample = 0; sample < samples; ++sample) {
          by_input[input_of(sample)].push_back(view(output, sample));
        }
      }
    }
    std::vector<Tensor> outputs;
    for (const auto& own : by_input) outputs.insert(outputs.end(), own.begin(), own.end());
    return outputs;
  }

  const SampleList::Recipes recipes_;
  const std::vector<Role> roles_;
  const std::vector<int> flips_;  // of each input after the image
  const std::vector<bool> gives_;
};

template <class Backend>
using ListWithImage = ListOperator<Backend, true>;
template <class Backend>
using ListBesideImage = ListOperator<Backend, false>;

}  // namespace
}  // namespace augfuse::dali_binding

using namespace augfuse::dali_binding;

DALI_SCHEMA(augfuse__RecipeList)
    .DocStr(
        "Runs a recipe on samples and their objects. Call an ``augfuse.Compose`` rather than this.")
    .NumInput(1, kMostInputs)
    .InputDevice(1, kMostInputs, dali::InputDevice::MatchBackendOrCPU)
    .OutputFn(count_outputs<true>)
    .AllowSequences()
    .AddParent("augfuse__RecipeArguments");
DALI_REGISTER_OPERATOR(augfuse__RecipeList, ListWithImage<dali::CPUBackend>, dali::CPU);
DALI_REGISTER_OPERATOR(augfuse__RecipeList, ListWithImage<dali::GPUBackend>, dali::GPU);

DALI_SCHEMA(augfuse__RecipeListFields)
    .DocStr(
        "Moves objects, given their images' shapes. Call an ``augfuse.Compose`` rather than this.")
    .NumInput(2, kMostInputs)
    .InputDevice(0, dali::InputDevice::Metadata)
    .InputDevice(1, kMostInputs, dali::InputDevice::MatchBackendOrCPU)
    .OutputFn(count_outputs<false>)
    .AllowSequences()
    .AddParent("augfuse__RecipeArguments");
DALI_REGISTER_OPERATOR(augfuse__RecipeListFields, ListBesideImage<dali::CPUBackend>, dali::CPU);
DALI_REGISTER_OPERATOR(augfuse__RecipeListFields, ListBesideImage<dali::GPUBackend>, dali::GPU);
