#include "recipe/inversion.h"

#include <algorithm>

#include "core/error.h"

namespace augfuse {
namespace {

Map inverse_of_projection(const Map& map) {
  const double right = map.from.width - 1, bottom = map.from.height - 1;
  const std::array<Point, 4> corners = {{{0, 0}, {right, 0}, {right, bottom}, {0, bottom}}};
  std::array<Point, 4> moved;
  std::ranges::transform(corners, moved.begin(), [&](Point corner) {
    const std::optional<Point> point = map.image_of(corner);
    require(point.has_value(), "a perspective that reaches the horizon cannot be inverted");
    return *point;
  });
  Map inverse = Map::of_projection(map.from, corners, moved);
  inverse.from = map.to;
  return inverse;
}

// The maps that undo one, in the order in which they are to be taken.
std::vector<Map> undoing(const Map& map) {
  const Size from = map.to, to = map.from;
  const int x = int(map.affine.x0), y = int(map.affine.y0);
  switch (map.kind) {
    case Map::Kind::kWindow: {
      const Window window = map.window(), upright = window.unmirrored();
      const Window mirror{{window.x.first - upright.x.first, window.x.step},
                          {window.y.first - upright.y.first, window.y.step},
                          from};
      if (from == to) return {Map::of_window(from, mirror)};
      return {Map::of_window(from, mirror),
              Map::of_shift(from, to, upright.x.first, upright.y.first, Border::kConstant)};
    }
    case Map::Kind::kShift:
      if (map.border != Border::kWrap) return {Map::of_shift(from, to, x, y, Border::kConstant)};
      return {Map::of_shift(from, to, (x + to.width) % to.width, (y + to.height) % to.height,
                            Border::kWrap)};
    case Map::Kind::kResize: {
      Map inverse = Map::of_resize(from, to);
      if (map.has_own_affine) {
        inverse.affine = map.affine.inverse();
        inverse.has_own_affine = true, inverse.antialiases = false;
      }
      return {inverse};
    }
    case Map::Kind::kHoles:
      return {};
    case Map::Kind::kAffine: {
      Map inverse = Map::of_affine(from, to, map.affine.inverse());
      inverse.is_quarter_turn = map.is_quarter_turn;
      if (map.is_quarter_turn)
        inverse.interpolation = map.interpolation, inverse.border = map.border;
      return {inverse};
    }
    case Map::Kind::kProjective:
      return {inverse_of_projection(map)};
    case Map::Kind::kSpline:
    case Map::Kind::kRadial:
    case Map::Kind::kGrid:
    case Map::Kind::kLattice: {
      Map backwards = map;
      backwards.runs_backwards = true;
      return {backwards};
    }
  }
  __builtin_unreachable();
}

}  // namespace

DrawnSample inverted(const DrawnSample& sample) {
  require(sample.mosaic.empty(), "a mosaic shows four images, so there is no way back to one");
  DrawnSample back{sample.index, sample.size, sample.input};
  back.is_inverse = true;
  for (auto action = sample.actions.rbegin(); action != sample.actions.rend(); ++action) {
    const Map* map = std::get_if<Map>(&*action);
    if (map) std::ranges::move(undoing(*map), std::back_inserter(back.actions));
  }
  return back;
}

}  // namespace augfuse
