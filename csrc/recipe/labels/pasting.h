// What CopyPaste does to two finished samples' objects.
#pragma once

#include "recipe/labels/objects.h"

namespace augfuse {

// Adds the partner's objects that `key` picks, and takes what they cover from the sample's own.
// Returns a byte for each pixel that says whether it is pasted, or nothing if none is.
std::vector<uint8_t> paste_objects(const Recipe& recipe, uint64_t key, Size frame, Labels partners,
                                   Labels& labels);

}  // namespace augfuse
