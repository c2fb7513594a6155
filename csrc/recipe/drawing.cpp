#include "recipe/drawing.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <utility>

#include "core/error.h"
#include "cpu/parallel.h"
#include "recipe/inversion.h"

namespace augfuse {
namespace {

const Node& choose(const Node& choice, double share) {
  const std::vector<double>& weights = choice.weights;
  double rest = share * std::accumulate(weights.begin(), weights.end(), 0.0);
  size_t chosen = 0;
  for (size_t i = 0; i < weights.size() && rest >= 0; rest -= weights[i++]) {
    if (weights[i] > 0) chosen = i;
  }
  return choice.children[chosen];
}

struct Walker {
  const Recipe& recipe;
  uint64_t key;
  Values values;
  DrawOptions options;
  DrawnSample& sample;
  bool opens_recipe = true;

  void visit(const Node& node) {
    RandomStream random(key, node.stream);
    if (node.probability >= 1) {
      random.skip();
    } else if (const double chance = random.next();
               node.probability <= (options.every_step ? 0 : chance)) {
      opens_recipe = false;
      return;
    }
    switch (node.kind) {
      case Node::Kind::kStep:
        return draw(node, random);
      case Node::Kind::kChoice:
        return visit(choose(node, random.next()));
      case Node::Kind::kSequence:
        for (const Node& child : node.children) visit(child);
    }
  }

  void draw(const Node& node, RandomStream random) {
    if (options.only && node.step.does != options.only) return;
    if (node.follows_normalize) values = recipe.output.normalize->values();
    Note* note = options.takes_notes ? &sample.notes.emplace_back(Note{node.position}) : nullptr;
    Draw draw(random, std::exchange(opens_recipe, false), node.step.does, values, sample, note);
    node.step.draw(draw);
    if (node.step.makes_floats)
      values = {.type = DType::kFloat32, .levels = {0, 1}, .units = values.units};
    if (note) note->actions_so_far = sample.actions.size();
  }
};

}  // namespace

std::vector<DrawnSample> draw_batch(const Recipe& recipe, const Identities& identities,
                                    const Batch& images, Threads& threads, DrawOptions options) {
  require_image_type(images.type);
  identities.require_samples(images.size());
  const GivenLevels given = options.only || recipe.inverse_of ? GivenLevels{} : recipe.levels;
  Values values{images.type, given.resolve(images.type), false,
                options.knows_type && !recipe.inverse_of, recipe.units};
  if (!given.min_value) values.blank = float(std::max(recipe.darkest, info(images.type).lowest));
  std::vector<DrawnSample> samples(images.size());
  const auto draw = [&](int64_t index) {
    const Size input = recipe.inverse_of.value_or(images[index].first.size);
    DrawnSample& sample = samples[index] = {index, input, input};
    try {
      const Size size = options.only ? input : recipe.forward_size(input);
      const uint64_t key = identities.key(recipe.seed, index, recipe.view.count, recipe.view.index);
      Walker{recipe, key, values, options, sample}.visit(recipe.root);
      require(sample.size == size, "the recipe's size varies by draw");
      require(sample.size.can_be_stored(), "Resize would make ", input, " into ", sample.size,
              ", past the limit of ", kMaxSide, " pixels a side");
      if (recipe.inverse_of) sample = inverted(sample);
    } catch (const std::invalid_argument& error) {
      fail("sample ", index, ": ", error.what());
    }
  };
  // Draws range from nanoseconds to a spline's fit, so the first few show whether threads pay.
  constexpr int64_t kTimed = 4;
  const auto start = std::chrono::steady_clock::now();
  for (int64_t index = 0; index < std::min(kTimed, images.size()); ++index) draw(index);
  if (const int64_t rest = images.size() - kTimed; rest > 0) {
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    const int workers = cpu::useful_workers(threads, taken.count() / kTimed * rest);
    cpu::parallel_for(threads, workers, rest, [&](int64_t index) { draw(kTimed + index); });
  }
  return samples;
}

}  // namespace augfuse
