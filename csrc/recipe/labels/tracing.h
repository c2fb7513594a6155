// Takes an outline through the maps that a sample drew, and keeps the part that stays in the image.
#pragma once

#include "recipe/drawn_sample.h"
#include "recipe/labels/outline.h"

namespace augfuse {

// Where a map takes a point, before any wrapping around.
std::optional<Point> forward(const Map& map, Point point);

inline bool is_roll(const Map& map) { return map.border == Border::kWrap; }
bool is_mirrored(const DrawnSample& sample);

struct Tracing {
  Outline outline;
  const char* kind = "box";  // and its row, for messages
  size_t row = 0;
  bool is_convex = true;   // so that its hull may stand in for it
  double share = 1;        // of its area that is left
  bool is_hidden = false;  // by holes, or by a crop that has cut off its centre

  // Returns how far a roll has moved it. The result may still reach past the map's output.
  Point follow(const Map& map);
  void follow(const DrawnSample& sample);
  void clip(Size frame);
};

// From corners on pixel edges.
Outline outline_of_box(Point low, Point high);

}  // namespace augfuse
