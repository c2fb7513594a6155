// What the operators behind `augfuse.Compose` read of their arguments and inputs.
#pragma once

#include "bindings/dali/call.h"
#include "recipe/identities.h"
#include "recipe/role.h"

namespace augfuse::dali_binding {

inline constexpr int kMostInputs = 256;

// One for each sample, or one for all.
std::vector<int64_t> read_integers(const dali::OpSpec& spec, const dali::Workspace& workspace,
                                   const char* name);
Identities identities_of(const dali::OpSpec& spec, const dali::Workspace& workspace);

// Gives the images the heights and widths that `sizes` begin with.
void set_sizes(const dali::TensorList<dali::CPUBackend>& sizes, Batch& images);

// Of the inputs after the first, which is the image.
std::vector<Role> roles_of(const dali::OpSpec& spec);

// The images may lie on any device, and are not read.
Batch image_shapes(const dali::Workspace& workspace, Layout layout);

// A field's own layout says where its channels are. Without one, they are where the image's are.
Layout field_layout(const dali::Workspace& workspace, int input, Role role, Layout image);

}  // namespace augfuse::dali_binding
