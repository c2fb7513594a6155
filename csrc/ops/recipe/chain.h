// What one sample drew: the effects of its steps, in order.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "core/tone.h"
#include "core/warp.h"

namespace augfuse {

struct Resize {
  Size size;
  bool rounds = false;  // to the image's type
};

struct Warping {
  Warp warp;
  bool nearest;
  Size size;  // of the output
};

using Effect = std::variant<Window, Resize, Warping, Tone>;

struct Link {
  Effect effect;
  Size from, to;
};

// A step's parameters by name, kept only for inspection.
struct Record {
  int step;
  size_t links_so_far;
  std::map<std::string, std::vector<double>> values;
};

struct Chain {
  Size input, size;
  std::vector<Link> links;
  std::vector<Record> records;

  void add(Effect effect) {
    const Size from = size;
    std::visit(
        [&](const auto& added) {
          if constexpr (requires { added.size; }) size = added.size;
        },
        effect);
    links.push_back({std::move(effect), from, size});
  }
};

}  // namespace augfuse
