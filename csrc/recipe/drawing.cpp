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
    if (node.step.lasting_fill && !values.units) values.blank = float(*node.step.lasting_fill);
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
    if (node.step.per_channel) {
      for (int channel = 0; channel < sample.volume->given.channels; ++channel) {
        sample.volume->channel = channel;
        random = draw_once(node, random);
      }
      sample.volume->channel.reset();
    } else {
      draw_once(node, random);
    }
    if (node.step.makes_floats)
      values = {.type = DType::kFloat32, .levels = {0, 1}, .units = values.units};
    if (node.step.unbinds_values)
      values = {.type = DType::kFloat32, .levels = {0, 1}, .are_unbounded = true};
  }

  // Returns the rest of the stream.
  RandomStream draw_once(const Node& node, RandomStream random) {
    Note* note = options.takes_notes ? &sample.notes.emplace_back(Note{node.position}) : nullptr;
    Draw draw(random, std::exchange(opens_recipe, false), options.company, node.step.does, values,
              sample, note);
    if (node.step.per_channel) draw.note("channel", *sample.volume->channel);
    node.step.draw(draw);
    if (note)
      note->actions_so_far = sample.volume ? sample.volume->actions.size() : sample.actions.size();
    return draw.random;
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
  values_.are_unbounded = recipe.takes_volumes && !given.max_value;
}

void Drawer::walk(DrawnSample& sample) const {
  const int64_t index = sample.index;
  const uint64_t key = identities_.key(recipe_.seed, index, recipe_.view.count, recipe_.view.index);
  Walker{recipe_, key, identities_.epoch_of(index), values_, options_, sample}.visit(recipe_.root);
}

DrawnSample Drawer::draw_volume(int64_t index, GivenVolume volume) const {
  DrawnSample sample{index, {}, {}};
  sample.volume = std::make_shared<DrawnVolume>(std::move(volume));
  walk(sample);
  return sample;
}

DrawnSample Drawer::draw(int64_t index, Size image) const {
  require(!recipe_.takes_volumes, "this recipe is for volumes, which it must be called on");
  require(recipe_.needer_of_volumes.empty(), recipe_.needer_of_volumes,
          ": per_channel and keep_statistics are for volumes; for an image's channels there is "
          "RandomChannelShift");
  const Size input = recipe_.inverse_of.value_or(image);
  DrawnSample sample{index, input, input};
  try {
    walk(sample);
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
