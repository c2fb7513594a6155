#include "recipe/node.h"

#include <algorithm>

#include "core/error.h"

namespace augfuse {
namespace {

bool shapes(const Node& node) {
  const Step& step = node.step;
  return step.fixed_size || step.size_for || step.extent_for || step.sets_channels ||
         std::ranges::any_of(node.children, shapes);
}

// What the node makes of `input`. `either` joins what two different draws would give.
template <class State, class Through, class Either>
State fold(const Node& node, const State& input, Through through, Either either) {
  if (node.is_off) return input;
  State state = input;
  switch (node.kind) {
    case Node::Kind::kStep:
      state = through(node, input);
      break;
    case Node::Kind::kSequence:
      for (const Node& child : node.children) state = fold(child, state, through, either);
      break;
    case Node::Kind::kChoice:
      state = fold(node.children[0], input, through, either);
      for (size_t i = 1; i < node.children.size(); ++i) {
        state = either(node, state, fold(node.children[i], input, through, either));
      }
      break;
    case Node::Kind::kSelection: {
      const bool is_as_listed = !node.repeats && node.picks == std::ssize(node.children) &&
                                std::ranges::count_if(node.children, shapes) <= 1;
      for (const Node& child : node.children) {
        const State after = fold(child, state, through, either);
        state = is_as_listed ? after : either(node, state, after);
      }
      break;
    }
  }
  return node.probability >= 1 && !node.epochs ? state : either(node, state, input);
}

template <class State>
auto alike(const char* what) {
  return [=](const Node& node, State a, State b) {
    require(a == b, node.name, ": only some samples would change their ", what,
            ", and could not form a batch; give the step that does p=1, or one to every choice");
    return a;
  };
}

}  // namespace

SizeSoFar size_after(const Node& root, SizeSoFar input) {
  const auto through = [](const Node& node, SizeSoFar before) -> SizeSoFar {
    if (node.step.fixed_size) return {node.step.fixed_size};
    if (!node.step.size_for || !before.size) return before;
    const std::optional<Size> size = node.step.size_for(*before.size);
    return {size, !size};
  };
  const auto either = [](const Node&, SizeSoFar a, SizeSoFar b) -> SizeSoFar {
    if (a.varies || b.varies) return {{}, true};
    if (!a.size || !b.size) return {};
    return a.size == b.size ? a : SizeSoFar{{}, true};
  };
  return fold(root, input, through, either);
}

std::optional<Extent> extent_after(const Node& root, const std::optional<Extent>& input) {
  using Known = std::optional<Extent>;
  const auto through = [](const Node& node, const Known& before) {
    return node.step.extent_for ? node.step.extent_for(before) : before;
  };
  return fold(root, input, through,
              [](const Node&, Known a, Known b) { return a == b ? a : Known(); });
}

int channels_after(const Node& root, int input) {
  const auto through = [](const Node& node, int channels) {
    return node.step.channels_for ? node.step.channels_for(channels) : channels;
  };
  return fold(root, input, through, alike<int>("channels"));
}

bool makes_floats(const Node& root, bool has_before) {
  const auto through = [](const Node& node, bool has) { return has || node.step.makes_floats; };
  return fold(root, has_before, through, alike<bool>("type"));
}

int most_mixes(const Node& root) {
  return fold(
      root, 0,
      [](const Node& node, int count) { return count + (node.step.does == Does::kMixSamples); },
      [](const Node&, int a, int b) { return std::max(a, b); });
}

}  // namespace augfuse
