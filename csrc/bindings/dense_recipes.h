// A recipe as one function of arrays, which draws once for an image and all of its fields.
#pragma once

#include "bindings/dense.h"
#include "recipe/apply.h"
#include "recipe/labels/rows.h"
#include "recipe/mixing.h"

namespace augfuse::dense {

template <class Front>
Identities identities(const std::optional<typename Front::Array>& ids,
                      const typename Front::Array& epoch, const typename Front::Array& view) {
  Identities who{std::nullopt, {}, {}};
  if (ids) Identities::append(who.ids.emplace(), Front::host_view(*ids), "ids");
  Identities::append(who.epochs, Front::host_view(epoch), "epoch");
  Identities::append(who.views, Front::host_view(view), "view");
  return who;
}

template <class Front>
class RecipeCall {
 public:
  using Array = typename Front::Array;

  // Each of `fields` has an entry in the four lists after it: its role; the one sample of the batch
  // that it belongs to, or -1 if it covers them all; whether a channel axis, if it has one, comes
  // before its rows; and its keypoint flip. Returns the image's outputs and then each field's: as
  // many again for one with pixels, and the moved rows and their flags for keypoints or boxes.
  static std::vector<Array> run(Array image, std::vector<Array> fields, Shape roles, Shape owners,
                                Shape channels_first, Shape flips, std::string program,
                                std::optional<Array> ids, Array epoch, Array view,
                                std::optional<std::string> layout) {
    const size_t count = fields.size();
    require(roles.size() == count && owners.size() == count && channels_first.size() == count &&
                flips.size() == count,
            "each field needs a role, an owner, an order of axes and a flip");
    RecipeCall call(image, layout, program, identities<Front>(ids, epoch, view));
    for (size_t i = 0; i < count; ++i) {
      const Role role = role_at(roles[i]);
      const bool has_flags = i + 1 < count && role_at(roles[i + 1]) == Role::kVisible;
      if (has_pixels(role)) {
        call.move_pixels(fields[i], role, owners[i], channels_first[i]);
      } else if (role != Role::kVisible) {
        call.move_table(fields[i], has_flags ? &fields[i + 1] : nullptr, role, owners[i], flips[i]);
      }
    }
    return std::move(call.results_);
  }

  // The same without fields, and with numbers for arrays, which makes a small call much cheaper.
  static std::vector<Array> run_alone(Array image, std::string program, std::optional<int64_t> id,
                                      int64_t epoch, int64_t view,
                                      std::optional<std::string> layout) {
    Identities who{std::nullopt, {epoch}, {view}};
    if (id) who.ids = {*id};
    return RecipeCall(image, layout, program, std::move(who)).results_;
  }

 private:
  RecipeCall(const Array& image, const std::optional<std::string>& layout,
             const std::string& program, Identities who)
      : images_(image, layout), recipe_(prepared(program)), who_(std::move(who)) {
    images_.require_likely_axes();
    const Batch& images = images_.input();
    results_ = images_.run([&](const Context& context) {
      samples_ = draw_batch(*recipe_, who_, images, context.device.threads);
      const bool is_idle =
          recipe_->may_return_input && samples_.size() == 1 && samples_[0].actions.empty();
      if (!is_idle) apply(context, *recipe_, samples_, images.samples, Role::kImage, images);
    });
    if (results_.empty()) results_ = {image};
  }

  // The entries of the samples that a field covers.
  template <class T>
  static std::span<const T> covered(const std::vector<T>& all, int64_t owner) {
    require(owner < std::ssize(all), "a field belongs to sample ", owner, " of ", all.size());
    return owner < 0 ? std::span(all) : std::span(all).subspan(owner, 1);
  }

  void move_pixels(const Array& field, Role role, int64_t owner, bool channels_first) {
    Layout layout = images_.layout();
    layout.batch &= owner < 0;
    Arrays<Front> arrays(field,
                         layout_beside(layout, role, Front::view(field).rank(), channels_first),
                         name_of(role));
    const std::vector<Array> outputs = arrays.run([&](const Context& context) {
      const Batch& images = images_.input();
      // White, and so each pixel operation, depends on an image's type.
      const DType type = arrays.input().type;
      const bool draws_again = role == Role::kImage && type != images.type;
      const auto own =
          draws_again ? draw_batch(*recipe_, who_, {type, images.samples}, context.device.threads)
                      : std::vector<DrawnSample>();
      apply(context, *recipe_, covered(draws_again ? own : samples_, owner),
            covered(images.samples, owner), role, arrays.input());
    });
    results_.insert(results_.end(), outputs.begin(), outputs.end());
  }

  void move_table(const Array& table, const Array* flags, Role role, int64_t owner, int64_t flip) {
    const std::span<const DrawnSample> samples = covered(samples_, owner);
    Rows given{Front::host_view(table), {}};
    if (flags) given.visible = Front::host_view(*flags);
    Shape shape = shape_of_rows(role, given.values.shape);
    const bool is_stacked = images_.layout().batch && owner < 0;
    if (is_stacked && (given.values.rank() < 2 || shape[0] != std::ssize(samples))) {
      fail(name_of(role), " must have a first axis of ", samples.size(), " or be a list of ",
           samples.size(), " tables, but have shape ", to_string(given.values.shape));
    }
    require(!is_stacked || !flags || (given.visible->rank() && given.visible->shape[0] == shape[0]),
            name_of(role), "_visible must have one flag for each row");

    results_.push_back(contiguous_like<Front>(table, coordinate_type(given.values.type), shape));
    shape.pop_back();
    results_.push_back(contiguous_like<Front>(table, DType::kBool, shape));
    const Rows moved{Front::view(results_.end()[-2]), Front::view(results_.back())};
    for (int64_t i = 0; i < std::ssize(samples); ++i) {
      const auto own = [&](const Rows& rows) {
        if (!is_stacked) return rows;
        return Rows{rows.values[i],
                    rows.visible ? std::optional((*rows.visible)[i]) : std::nullopt};
      };
      move_rows(*recipe_, samples[i], role, flip, own(given), own(moved));
    }
  }

  Arrays<Front> images_;
  const std::shared_ptr<const Recipe> recipe_;
  const Identities who_;
  std::vector<DrawnSample> samples_;
  std::vector<Array> results_;
};

// The mixing steps of a recipe, on images that have been through its others. Returns the images and
// the soft labels.
template <class Front, class Array = typename Front::Array>
std::vector<Array> mix(Array image, Array labels, std::optional<Array> valid, std::string program,
                       std::optional<Array> ids, Array epoch, Array view, std::string layout) {
  Arrays<Front> images(image, layout);
  require(images.layout().batch, "MixUp and CutMix need a batch, but the image is ", layout);
  const Mixing mixing(
      *prepared(program), identities<Front>(ids, epoch, view), images.input(),
      valid ? read_numbers(Front::host_view(*valid), "valid") : std::vector<double>());
  const Tensor given = Front::host_view(labels);
  std::vector<Tensor> rows;
  for (int64_t row = 0; given.rank() && row < given.shape[0]; ++row) rows.push_back(given[row]);
  const Mixing::SoftLabels soft = mixing.mix_labels(rows);

  std::vector<Array> results =
      images.run([&](const Context& context) { mixing.mix_images(context, images.input()); });
  results.push_back(
      contiguous_like<Front>(labels, DType::kFloat32, {std::ssize(rows), soft.classes}));
  write_coordinates(soft.shares, Front::view(results.back()));
  return results;
}

}  // namespace augfuse::dense
