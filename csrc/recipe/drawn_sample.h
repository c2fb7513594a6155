// What one sample drew, from its size alone. Its image and all its labels share it.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "core/map.h"
#include "core/pixel_ops.h"

namespace augfuse {

// A step that was drawn, with its parameters by name. Only `draws` and `explain` ask for these.
struct Note {
  struct Parameter {
    std::vector<double> values;
    int columns = 0;  // of a table; 0 for one number
  };

  int position;  // of the step in the recipe
  size_t actions_so_far = 0;
  std::map<std::string, Parameter> parameters = {};
};

struct DrawnSample {
  int64_t index;  // in the batch
  Size input, size;
  std::vector<std::variant<Map, PixelOp>> actions = {};  // in the order of the steps
  // A resize that opens the recipe rounds to the image's type, so that its result can be cached.
  std::optional<size_t> rounded_action = {};
  std::vector<Note> notes = {};

  template <class Body>
  void for_each_map(Body body) const {
    for (const auto& action : actions) {
      if (const Map* map = std::get_if<Map>(&action)) body(*map);
    }
  }
};

}  // namespace augfuse
