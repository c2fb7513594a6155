#pragma once

#include <cstdint>

namespace augfuse {

// What a pixel operation needs besides the value. The byte table and flat runs forget where a
// value lies, so they serve only kValueOnly.
//
// An operation that needs numbers from its `Place` has at(place), which returns the operation for
// the values there. Any operation may so read the pass's tables.
enum Reads : uint8_t {
  kValueOnly = 0,
  kChannel = 1,
  // It has `rect` and through(window), and is called with the value and its column.
  kPosition = 2,
  // It is called with a pixel's red, green and blue, and changes them in place. A grey image
  // skips it, or takes what its on_grey() gives.
  kColour = 4,
  kAnything = 7,
};

}  // namespace augfuse
