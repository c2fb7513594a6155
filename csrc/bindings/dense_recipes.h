// Recipes and moving points as functions of arrays.
#pragma once

#include "bindings/dense.h"
#include "ops/recipe/apply.h"
#include "ops/recipe/labels.h"
#include "ops/thin_plate_spline/thin_plate_spline.h"

namespace augfuse::dense {

template <class Front>
struct Recipes {
  using Array = typename Front::Array;
  using LayoutName = std::optional<std::string>;

  static std::vector<Array> images(Array image, std::string program, std::optional<Array> ids,
                                   Array epoch, Array view, LayoutName layout) {
    Arrays<Front> arrays(image, layout);
    arrays.require_likely_axes();
    const Identities who = identities(ids, epoch, view);
    return arrays.run([&](const Context& context) {
      augment_images(context, Recipe(program), who, arrays.input());
    });
  }

  static std::vector<Array> masks(Array mask, Array image, std::string program,
                                  std::optional<Array> ids, Array epoch, Array view,
                                  LayoutName layout) {
    const Arrays<Front> pictures(image, layout);
    Arrays<Front> arrays(mask, mask_layout(pictures.layout(), Front::view(mask).rank()), "mask");
    const Identities who = identities(ids, epoch, view);
    return arrays.run([&](const Context& context) {
      augment_masks(context, Recipe(program), who, pictures.input(), arrays.input());
    });
  }

  // `tables` is one array for the batch or, if `ragged`, one per sample. Returns the moved rows and
  // the flags of each in turn.
  static std::vector<Array> rows(std::vector<Array> tables, bool ragged, int64_t columns,
                                 Array image, std::string program, std::optional<Array> ids,
                                 Array epoch, Array view, LayoutName layout) {
    const Arrays<Front> pictures(image, layout);
    const Batch& images = pictures.input();
    const Identities who = identities(ids, epoch, view);
    const Recipe recipe(program);
    const std::string_view name = rows_name(columns);
    const bool stacked = pictures.layout().batch && !ragged;
    require(std::ssize(tables) == (ragged ? images.size() : 1), "there are ", tables.size(),
            " lists of ", name, " for ", images.size(), " images");

    std::vector<Array> results;
    Argument given(name, columns);
    int64_t sample = 0;
    for (const Array& table : tables) {
      const Tensor tensor = Front::host_view(table);
      if (stacked && (tensor.rank() != 3 || tensor.shape[0] != images.size())) {
        fail(name, " must have shape (", images.size(), ", K, ", columns, ") or be a list of ",
             images.size(), " tables, but has shape ", to_string(tensor.shape));
      }
      const int64_t first = sample, end = sample + (stacked ? images.size() : 1);
      for (int64_t i = first; i < end; ++i) given.append(stacked ? tensor[i] : tensor);

      Shape shape(tensor.shape.begin(), tensor.shape.begin() + 1 + stacked);
      const int64_t count = shape.back();
      const Array flags = contiguous(table, DType::kBool, shape);
      shape.push_back(columns);
      const Array moved = contiguous(table, MovedRows::type_for(tensor.type), shape);
      for (; sample < end; ++sample) {
        move_rows(recipe, who, images, sample, given.item(sample), columns)
            .write(Front::view(moved), Front::view(flags), (sample - first) * count);
      }
      results.insert(results.end(), {moved, flags});
    }
    return results;
  }

  static Array warp_points(Array points, Array src, Array dst, Array smoothing) {
    const Tensor tables[] = {Front::host_view(points), Front::host_view(src),
                             Front::host_view(dst)};
    std::optional<int64_t> batch;
    for (const Tensor& table : tables) {
      if (table.rank() == 3 && batch.value_or(1) == 1) batch = table.shape[0];
    }
    const int64_t samples = batch.value_or(1);
    const MovedRows moved{
        augfuse::warp_points(Argument::dense("points", tables[0], samples, 2), samples,
                             Argument::dense("src", tables[1], samples, 2),
                             Argument::dense("dst", tables[2], samples, 2),
                             Argument::dense("smoothing", Front::host_view(smoothing), samples)),
        {}};
    Shape shape(tables[0].shape.end() - 2, tables[0].shape.end());
    if (batch) shape.insert(shape.begin(), samples);
    const Array result = contiguous(points, MovedRows::type_for(tables[0].type), shape);
    moved.write(Front::view(result), {});
    return result;
  }

  static Identities identities(const std::optional<Array>& ids, const Array& epoch,
                               const Array& view) {
    Identities who{std::nullopt, {}, {}};
    if (ids) Identities::append(who.ids.emplace(), Front::host_view(*ids), "ids");
    Identities::append(who.epochs, Front::host_view(epoch), "epoch");
    Identities::append(who.views, Front::host_view(view), "view");
    return who;
  }

 private:
  static Array contiguous(const Array& like, DType type, const Shape& shape) {
    return Front::empty(like, {nullptr, type, shape, contiguous_strides(shape)});
  }
};

}  // namespace augfuse::dense
