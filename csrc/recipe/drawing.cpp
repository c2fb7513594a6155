#include "recipe/drawing.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/error.h"
#include "cpu/parallel.h"
#include "recipe/inversion.h"

namespace augfuse {
namespace {

size_t choose(const std::vector<double>& weights, double share) {
  double rest = share * std::accumulate(weights.begin(), weights.end(), 0.0);
  size_t chosen = 0;
  for (size_t i = 0; i < weights.size() && rest >= 0; rest -= weights[i++]) {
    if (weights[i] > 0) chosen = i;
  }
  return chosen;
}

std::vector<size_t> select(const Node& selection, RandomStream& random) {
  std::vector<double> weights = selection.weights;
  std::vector<size_t> chosen;
  while (std::ssize(chosen) < selection.picks) {
    chosen.push_back(choose(weights, random.next()));
    if (!selection.repeats) weights[chosen.back()] = 0;
  }
  if (!selection.shuffles) std::ranges::sort(chosen);
  return chosen;
}

struct Walker {
  const Recipe& recipe;
  uint64_t key;
  int64_t epoch;
  Values values;
  DrawOptions options;
  DrawnSample& sample;
  bool opens_recipe = true;

  bool is_drawn(const Node& node, RandomStream& random) const {
    if (!options.every_step && !node.runs_in(epoch)) return false;
    if (node.probability >= 1) {
      random.skip();
      return true;
    }
    const double chance = random.next();
    return node.probability > (options.every_step ? 0 : chance);
  }

  void visit(const Node& node) {
    RandomStream random(key, node.stream);
    if (!is_drawn(node, random)) {
      if (node.holds_mosaic && !options.only) {
        Draw draw(random, true, nullptr, Does::kMovePixels, values, sample, nullptr);
        recipe.mosaic->draw_alone(draw);
      }
      opens_recipe = false;
      return;
    }
    switch (node.kind) {
      case Node::Kind::kStep:
        return draw(node, random);
      case Node::Kind::kChoice:
        return visit(node.children[choose(node.weights, random.next())]);
      case Node::Kind::kSelection:
        opens_recipe = false;
        for (const size_t child : select(node, random)) {
          Walker anew = *this;  // so that a step which comes twice draws twice
          if (node.repeats) anew.key = random.bits();
          anew.visit(node.children[child]);
          values = anew.values;
        }
        return;
      case Node::Kind::kSequence:
        for (const Node& child : node.children) visit(child);
    }
  }

  void draw(const Node& node, RandomStream random) {
    if (options.only && node.step.does != options.only) return;
    if (node.follows_normalize) values = recipe.output.normalize->values();
    Note* note = options.takes_notes ? &sample.notes.emplace_back(Note{node.position}) : nullptr;
    Draw draw(random, std::exchange(opens_recipe, false), options.company, node.step.does, values,
              sample, note);
    node.step.draw(draw);
    if (node.step.makes_floats)
      values = {.type = DType::kFloat32, .levels = {0, 1}, .units = values.units};
    if (note) note->actions_so_far = sample.actions.size();
  }
};

}  // namespace

Drawer::Drawer(const Recipe& recipe, const Identities& identities, DType type, DrawOptions options)
    : recipe_(recipe), identities_(identities), options_(options) {
  require_image_type(type);
  const GivenLevels given = options.only || recipe.inverse_of ? GivenLevels{} : recipe.levels;
  values_ = {type, given.resolve(type), false, options.knows_type && !recipe.inverse_of,
             recipe.units};
  if (!given.min_value) values_.blank = float(std::max(recipe.darkest, info(type).lowest));
}

DrawnSample Drawer::draw(int64_t index, Size image) const {
  const Size input = recipe_.inverse_of.value_or(image);
  DrawnSample sample{index, input, input};
  try {
    const uint64_t key =
        identities_.key(recipe_.seed, index, recipe_.view.count, recipe_.view.index);
    Walker{recipe_, key, identities_.epoch_of(index), values_, options_, sample}.visit(
        recipe_.root);
    require(sample.size.can_be_stored(), "Resize would make ", input, " into ", sample.size,
            ", past the limit of ", kMaxSide, " pixels a side");
    if (recipe_.inverse_of) sample = inverted(sample);
  } catch (const std::invalid_argument& error) {
    fail("sample ", index, ": ", error.what());
  }
  return sample;
}

std::vector<DrawnSample> draw_batch(const Recipe& recipe, const Identities& identities,
                                    const Batch& images, Threads& threads, DrawOptions options) {
  const Drawer drawer(recipe, identities, images.type, options);
  identities.require_samples(images.size());
  std::vector<DrawnSample> samples(images.size());
  cpu::parallel_if_slow(threads, images.size(), [&](int64_t index) {
    samples[index] = drawer.draw(index, images[index].first.size);
  });
  return samples;
}

}  // namespace augfuse
