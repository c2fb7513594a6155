#include "recipe/mixing.h"

#include "core/error.h"
#include "kernels/execute.h"

namespace augfuse {
namespace {

void copy_part(Plan& plan, const Clip& from, const Clip& to, Rect rect) {
  if (rect.is_empty()) return;
  const Window window = window_on(rect);
  Pass pass(window.size);
  if (!is_image_type(from.first.type)) pass.exact_fill = 0;
  plan.add(from.view(window), to.view(window), pass);
}

void cut_and_paste(Plan& plan, const Clip& own, const Clip& partner, const Clip& out, Rect patch) {
  const auto [height, width] = out.first.size;
  copy_part(plan, own, out, {0, 0, width, patch.top});
  copy_part(plan, own, out, {0, patch.top, patch.left, patch.bottom});
  copy_part(plan, partner, out, patch);
  copy_part(plan, own, out, {patch.right, patch.top, width, patch.bottom});
  copy_part(plan, own, out, {0, patch.bottom, width, height});
}

bool is_index(const Tensor& label) {
  return !info(label.type).is_float && (label.rank() == 0 || label.shape == Shape{1});
}

}  // namespace

std::vector<int64_t> mixing_partners(int64_t rows, const Identities& identities,
                                     const std::vector<double>& valid) {
  const bool has_ids = identities.ids && std::ssize(*identities.ids) == rows;
  const auto id_of = [&](int64_t row) { return has_ids ? (*identities.ids)[row] : row; };
  std::vector<int64_t> partners(rows);
  std::optional<int64_t> previous, other;
  for (int64_t turn = 0; turn < 2 * rows; ++turn) {
    const int64_t row = turn % rows;
    partners[row] = row;
    if (!valid.empty() && valid[row] == 0) continue;
    if (previous && id_of(*previous) != id_of(row)) other = previous;
    partners[row] = other.value_or(row);
    previous = row;
  }
  return partners;
}

void add_mixed(Plan& plan, const Mix& mix, const uint8_t* stencil, const Clip& own,
               const Clip& partner, const Clip& out) {
  if (!stencil && (mix.patch || mix.own_share == 1)) {
    return cut_and_paste(plan, own, partner, out, mix.patch.value_or(Rect{}));
  }
  Pass pass(out.first.size);
  for (int64_t frame = 0; frame < out.frames; ++frame) {
    pass.sampler = Blend{partner.frame(frame).data, float(mix.own_share), stencil};
    plan.add({own.frame(frame)}, {out.frame(frame)}, pass);
  }
}

Mixing::Mixing(const Recipe& recipe, const Identities& identities, const Batch& images,
               const std::vector<double>& valid)
    : classes_(recipe.classes) {
  require(valid.empty() || std::ssize(valid) == images.size(), "valid has ", valid.size(),
          " flags for a batch of ", images.size());
  partners_ = mixing_partners(images.size(), identities, valid);
  Threads one;
  for (const DrawnSample& sample :
       draw_batch(recipe, identities, images, one, {.only = Does::kMixSamples})) {
    const int64_t row = sample.index, partner = partners_[row];
    const Clip &own = images[row], &other = images[partner];
    require(own.first.size == other.first.size && own.frames == other.frames &&
                own.first.channels == other.first.channels,
            "mixing needs images of one shape, but sample ", row, " is ", own.first.size,
            " and sample ", partner, " is ", other.first.size, "; add a size step");
    mixes_.push_back(partner == row ? Mix{} : sample.mix);
  }
}

void Mixing::mix_images(const Context& context, const Batch& images) const {
  const Batch output = context.outputs.allocate({images.type, std::identity{}});
  Plan plan;
  for (int64_t row = 0; row < images.size(); ++row) {
    add_mixed(plan, mixes_[row], nullptr, images[row], images[partners_[row]], output[row]);
  }
  execute(context.device, plan);
}

Mixing::SoftLabels Mixing::mix_labels(const std::vector<Tensor>& labels) const {
  require(labels.size() == mixes_.size(), "there are ", labels.size(), " labels for a batch of ",
          mixes_.size());
  SoftLabels soft{classes_, {}};
  if (!classes_ && !labels.empty() && labels[0].rank() == 1) soft.classes = labels[0].shape[0];
  soft.shares.resize(labels.size() * soft.classes);
  const auto add = [&](size_t row, int64_t source, double share) {
    const Tensor& label = labels[source];
    const std::vector<double> values = read_numbers(label, "label");
    double* const shares = soft.shares.data() + row * soft.classes;
    if (is_index(label)) {
      require(classes_, "to mix labels that are class indices, give the step num_classes");
      require(values[0] >= 0 && values[0] < classes_, "the label of sample ", source, " is ",
              values[0], ", but num_classes is ", classes_);
      shares[int64_t(values[0])] += share;
      return;
    }
    require(label.shape == Shape{soft.classes},
            "a label to mix must be a whole class index, or a row ",
            "with a share for each class, but that of sample ", source, " is ", label.type,
            " of shape ", to_string(label.shape));
    for (int64_t i = 0; i < soft.classes; ++i) shares[i] += share * values[i];
  };
  for (size_t row = 0; row < labels.size(); ++row) {
    add(row, row, mixes_[row].own_share);
    if (mixes_[row].own_share < 1) add(row, partners_[row], 1 - mixes_[row].own_share);
  }
  return soft;
}

}  // namespace augfuse
