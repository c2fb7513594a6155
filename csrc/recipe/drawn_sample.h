// What one sample drew. Its image and all its labels share it.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <variant>

#include "core/map.h"
#include "core/packed_pass.h"
#include "recipe/volumes/drawn_volume.h"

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

// A map that labels do not follow. It is undone by a later one, or is only one of several branches.
struct ImageMap {
  Map map;
};

// Ends a branch: the mixture so far takes in this share of it.
struct Join {
  float share;
};

// What else may happen to an image.
enum class Change {
  kKeepIntegers,  // from here on, an integer image is stored in its own type between passes
  kToFloat32,
  kToOneChannel,  // which is the first
  kToThreeChannels,
  kLeaveForPython,
  kFork,    // the image is kept, and is the mixture so far
  kBranch,  // it starts again from the fork
};

using Action = std::variant<Map, PixelOp, Convolution, Effect, Measurement, ImageMap, Join, Change>;

// How a sample is mixed with its partner in the batch.
struct Mix {
  double own_share = 1;
  std::optional<Rect> patch = {};  // which the partner fills; without one, the two are blended
  bool is_drawn = false;
  std::optional<uint64_t> paste_key = {};  // which picks the partner's objects to paste
};

// One of the images of a mosaic.
struct Placement {
  int64_t sample;
  Size input, scaled;
  int left, top;  // on the canvas
  Rect quarter;
};

struct DrawnSample {
  int64_t index;  // in the batch
  Size input, size;
  std::vector<Action> actions = {};  // in the order of the steps
  std::vector<PixelOp> after_normalize = {};
  std::vector<float> numbers = {};  // that operations and filters point into
  // A resize that opens the recipe rounds to the image's type, so that its result can be cached.
  std::optional<size_t> rounded_action = {};
  Mix mix = {};
  bool is_inverse = false;  // it takes predictions back to the image
  std::vector<Note> notes = {};
  // If it drew a mosaic, `input` is the size of the canvas. Its own image comes first.
  std::vector<Placement> mosaic = {};
  std::vector<float> mosaic_fill = {};
  std::shared_ptr<DrawnVolume> volume = {};  // if it is one, this holds its sizes and actions

  template <class Body>
  void for_each_map(Body body) const {
    for (const auto& action : actions) {
      if (const Map* map = std::get_if<Map>(&action)) body(*map);
    }
  }

  // Calls `body` with the geometry of each image that it shows, whose `index` says which that is.
  template <class Body>
  void for_each_source(Body body) const {
    if (mosaic.empty()) return body(*this);
    for (const auto& [sample, own_input, scaled, left, top, quarter] : mosaic) {
      DrawnSample part{sample, own_input, size};
      if (scaled != own_input) part.actions.emplace_back(Map::of_resize(own_input, scaled));
      part.actions.emplace_back(Map::of_shift(scaled, input, left, top, Border::kConstant));
      for_each_map([&](const Map& map) { part.actions.emplace_back(map); });
      body(part);
    }
  }
};

}  // namespace augfuse
