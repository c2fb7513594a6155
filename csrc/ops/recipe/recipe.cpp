#include "ops/recipe/recipe.h"

#include <numeric>
#include <utility>

#include "core/argument.h"
#include "core/error.h"

namespace augfuse {
namespace {

bool is_one_of(const Step& step) { return !step.kind && !step.arguments.empty(); }

Size size_after(const Step& step, Size input) {
  Size size = input;
  if (step.kind) {
    if (step.kind->output_size) size = step.kind->output_size(step, input);
  } else if (is_one_of(step)) {
    size = size_after(step.children[0], input);
    for (size_t i = 1; i < step.children.size(); ++i) {
      require(size_after(step.children[i], input) == size,
              "OneOf: every choice must give the same size, so that samples form a batch");
    }
  } else {
    for (const Step& child : step.children) size = size_after(child, size);
  }
  require(step.probability >= 1 || size == input,
          "OneOf: p must be 1 if its choices change the size, so that samples form a batch");
  return size;
}

const Step& choose(const Step& one_of, double share) {
  const std::vector<double>& weights = one_of.arguments;
  double rest = share * std::accumulate(weights.begin(), weights.end(), 0.0);
  size_t chosen = 0;
  for (size_t i = 0; i < weights.size() && rest >= 0; rest -= weights[i++]) {
    if (weights[i] > 0) chosen = i;
  }
  return one_of.children[chosen];
}

struct Drawer {
  uint64_t key;
  float white;
  DrawOptions options;
  Chain& chain;
  bool opens_recipe = true;

  // Each step has a stream of its own, so its numbers do not depend on what the others drew.
  void draw(const Step& step) {
    RandomStream random(key, step.index);
    const double chance = random.next();
    if (!(step.probability > (options.every_step ? 0 : chance))) {
      opens_recipe = false;
    } else if (is_one_of(step)) {
      draw(choose(step, random.next()));
    } else if (!step.kind) {
      for (const Step& child : step.children) draw(child);
    } else {
      if (options.is_recorded) chain.records.push_back({step.index, 0, {}});
      Draw drawn{
          step, random, chain, white, std::exchange(opens_recipe, false), options.is_recorded};
      step.kind->draw(drawn);
      if (options.is_recorded) chain.records.back().links_so_far = chain.links.size();
    }
  }
};

}  // namespace

void Identities::append(std::vector<int64_t>& values, const Tensor& tensor, std::string_view name) {
  if (tensor.rank() > 1)
    fail(name, " must be a number or a vector, but has shape ", to_string(tensor.shape));
  const int64_t count = tensor.rank() ? tensor.shape[0] : 1;
  require(count == 0 || (!info(tensor.type).is_float && tensor.type != DType::kUnsupported), name,
          " must hold integers, but has ", tensor.type);
  for (int64_t i = 0; i < count; ++i) {
    values.push_back(read_integer(tensor.data, tensor.type, i ? i * tensor.strides[0] : 0));
  }
}

void Identities::require_samples(int64_t samples) const {
  if (ids)
    require(std::ssize(*ids) == samples, "ids has ", ids->size(), " entries for a batch of ",
            samples);
  for (const auto& [name, values] : {std::pair{"epoch", &epochs}, {"view", &views}}) {
    require(values->size() == 1 || std::ssize(*values) == samples, name, " has ", values->size(),
            " entries for a batch of ", samples);
  }
}

std::vector<ChannelScale> Normalize::scales(float white) const {
  const double top = info(type).is_float ? 1 : info(type).highest;
  std::vector<ChannelScale> result;
  for (size_t c = 0; c < mean.size(); ++c) {
    result.push_back({float(top / (white * deviation[c])), float(-top * mean[c] / deviation[c])});
  }
  return result;
}

Size Recipe::output_size(Size input) const { return size_after(root, input); }

Chain Recipe::draw(const Identities& identities, int64_t sample, Size input,
                   DrawOptions options) const try {
  const auto entry = [&](const std::vector<int64_t>& values) {
    return values[values.size() > 1 ? sample : 0];
  };
  const int64_t id = identities.ids ? entry(*identities.ids) : sample;
  const auto [high, low] = philox(seed, id, entry(identities.epochs));
  const uint64_t key = philox(high, low, entry(identities.views))[0];

  Chain chain{input, input, {}, {}};
  Drawer{key, resolve_max_value(max_value, options.type), options, chain}.draw(root);
  return chain;
} catch (const std::invalid_argument& error) {
  fail("sample ", sample, ": ", error.what());
}

}  // namespace augfuse
