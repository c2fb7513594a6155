// Labels of every role, from arrays and into them.
#pragma once

#include "core/context.h"
#include "recipe/labels/rows.h"

namespace augfuse {

// `image` is the size that coordinates are for. Any error names the field and the sample.
Label read_label(Role role, const Rows& given, Size image, int64_t flip, bool channels_first,
                 int64_t sample);

// The types and shapes of a label's arrays: its values, and any flags. Masks get `size`.
std::vector<Tensor> forms_of(const Label& label, Size size);

// The arrays are contiguous. Those of masks lie on the device, and all others on the host.
void write_label(const Device& device, const Label& label, std::span<const Tensor> arrays);

}  // namespace augfuse
