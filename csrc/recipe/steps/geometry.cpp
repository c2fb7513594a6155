// Steps that move whole pixels.
#include "recipe/step.h"

namespace augfuse {
namespace {

void mirror(Draw& draw) { draw.look_through({{draw.size().width - 1, -1}, {}, draw.size()}); }

AF_STEP(RandomHorizontalFlip) { return Step{Does::kMovePixels, mirror}.fixed_if(); }

AF_STEP(RandomVerticalFlip) {
  const auto flip = [](Draw& draw) {
    draw.look_through({{}, {draw.size().height - 1, -1}, draw.size()});
  };
  return Step{Does::kMovePixels, flip}.fixed_if();
}

// Against the clock, as `numpy.rot90` turns.
void turn(Draw& draw, int turns) {
  const Size size = draw.size();
  if (turns == 2) draw.look_through({{size.width - 1, -1}, {size.height - 1, -1}, size});
  if (turns % 2) draw.add(Map::of_quarter_turn(size, turns == 3));
}

std::optional<Size> if_square(Size input) {
  return input.height == input.width ? std::optional(input) : std::nullopt;
}

AF_STEP(RandomRotate90) {
  return {Does::kMovePixels,
          [](Draw& draw) { turn(draw, draw.whole("turns", {0, 3})); },
          {},
          if_square};
}

AF_STEP(RandomDihedral) {
  const auto draw_symmetry = [](Draw& draw) {
    if (draw.whole("mirrors", {0, 1})) mirror(draw);
    turn(draw, draw.whole("turns", {0, 3}));
  };
  return {Does::kMovePixels, draw_symmetry, {}, if_square};
}

AF_STEP(Transpose) {
  const auto transpose = [](Draw& draw) { mirror(draw), turn(draw, 1); };
  return Step{
      Does::kMovePixels, transpose, {}, [](Size input) { return Size{input.width, input.height}; }}
      .fixed_if();
}

AF_STEP(RandomRoll) {
  const std::array shares = fields["shift"].pair({0, 1});
  const auto draw_roll = [=](Draw& draw) {
    const auto shift = [&](const char* name, double share, int extent) {
      const int most = static_cast<int>(share * extent);
      // From half the side up, the two directions overlap; each distinct shift gets one chance.
      const int pixels = 2 * most >= extent ? draw.random.integer(-(extent - 1) / 2, extent / 2)
                                            : draw.random.integer(-most, most);
      return (static_cast<int>(draw.note(name, pixels)) + extent) % extent;
    };
    const Size size = draw.size();
    const int x = shift("shift_x", shares[0], size.width);
    const int y = shift("shift_y", shares[1], size.height);
    draw.add(Map::of_shift(size, size, x, y, Border::kWrap));
  };
  return {Does::kMovePixels, draw_roll};
}

}  // namespace
}  // namespace augfuse
