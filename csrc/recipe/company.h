// What a draw may know beyond its own image's size: the samples around it, and their labels.
#pragma once

#include "recipe/drawn_sample.h"
#include "recipe/labels/label.h"

namespace augfuse {

struct Company {
  struct Member {
    int64_t id;
    Size size;
    bool may_be_partner = true;
    const Label* boxes = nullptr;
    std::optional<Image> mask = {};  // on the host
  };
  std::vector<Member> members;
  double mask_fill = 0;

  // The rows of three other samples, or of as many as there are in turn, or else its own.
  //
  // They are the ones whose ids hash lowest under `key`. So the choice does not depend on the order
  // of the rows, and a sample called with just its partners picks them again.
  std::array<int64_t, kCanvasParts - 1> partners_of(int64_t row, uint64_t key) const;

  // These two are as far as `sample` has been drawn. The first gives the bounds of each box that is
  // in sight. The second gives nothing if the sample has no mask.
  std::vector<std::pair<Point, Point>> boxes_in(const DrawnSample& sample) const;
  std::optional<Patch> mask_in(const DrawnSample& sample, Rect rect) const;
};

}  // namespace augfuse
