#include "bindings/dali/recipe_arguments.h"

#include "core/error.h"
#include "recipe/apply.h"

namespace augfuse::dali_binding {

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

Identities identities_of(const dali::OpSpec& spec, const dali::Workspace& workspace) {
  return {read_integers(spec, workspace, "ids"), read_integers(spec, workspace, "epoch"),
          read_integers(spec, workspace, "view")};
}

void set_sizes(const dali::TensorList<dali::CPUBackend>& sizes, Batch& images) {
  images.samples.resize(sizes.num_samples());
  for (int sample = 0; sample < sizes.num_samples(); ++sample) {
    const Tensor size = view(sizes, sample);
    require(size.rank() == 1 && size.shape[0] >= 2 && !info(size.type).is_float &&
                size.type != DType::kUnsupported,
            "sizes must hold a height and a width for each sample");
    images.samples[sample].first.size = *parse_size(
        Shape{read_integer(size.data, size.type, 0), read_integer(size.data, size.type, 1)});
  }
}

std::vector<Role> roles_of(const dali::OpSpec& spec) {
  std::vector<Role> roles;
  for (int index : spec.GetRepeatedArgument<int>("roles")) roles.push_back(role_at(index));
  return roles;
}

Batch image_shapes(const dali::Workspace& workspace, Layout layout) {
  const auto& shapes = workspace.GetInputShape(0);
  Batch images;
  images.type = type_of(workspace.GetInputDataType(0));
  for (int sample = 0; sample < shapes.num_samples(); ++sample) {
    const auto extents = shapes.tensor_shape_span(sample);
    const Shape shape(extents.begin(), extents.end());
    images.append({nullptr, images.type, shape, Shape(shape.size())}, layout, "image");
  }
  return images;
}

Layout field_layout(const dali::Workspace& workspace, int input, Role role, Layout image) {
  const std::string name = workspace.GetInputLayout(input).str();
  const bool channels_first =
      name.empty() ? image.channels_first : name.ends_with("CHW") || name == "CDHW";
  return layout_beside(image, role, workspace.GetInputDim(input), channels_first);
}

}  // namespace augfuse::dali_binding
