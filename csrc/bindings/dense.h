// What NumPy and torch share: a batch is one strided array, whose rank picks its layout.
#pragma once

#include "core/context.h"
#include "core/error.h"

namespace augfuse::dense {

// The default layout for each rank from 2 to 5.
using DefaultLayouts = std::array<std::string_view, 4>;
inline constexpr DefaultLayouts kTorchLayouts = {"HW", "CHW", "NCHW", "NTCHW"};

// An input array, and the outputs shaped after it. `Front` supplies
//   Array, kLayouts, kKeepsChannelsLast
//   Tensor view(Array)                and host_view, for a parameter
//   Array empty(Array like, Tensor)   on the device of `like`
//   Call(Array)                       holds the threads and the stream for one call
template <class Front>
class Arrays final : public Outputs {
 public:
  using Array = typename Front::Array;

  Arrays(const Array& input, const std::optional<std::string>& layout)
      : Arrays(input, layout_of(Front::view(input), layout), "image") {
    layout_is_default_ = !layout;
  }

  Arrays(const Array& input, Layout layout, std::string_view argument, bool has_tile_axis = false)
      : input_(input), tensor_(Front::view(input)), layout_(layout) {
    batch_.append(tensor_, layout_, argument, has_tile_axis);
    if (!has_tile_axis) return;
    tile_count_ = tensor_.shape[layout.leading_axes()];
    for (Shape* each : {&tensor_.shape, &tensor_.strides})
      each->erase(each->begin() + layout.leading_axes());
  }

  // Tiles, whose axis lies just before those of one image. `layout` does not name it.
  static Arrays of_tiles(const Array& input, const std::optional<std::string>& layout) {
    const int rank = Front::view(input).rank() - 1;
    require(rank >= 2 && rank <= 5, "tiles must have 3 to 6 axes, but have ", rank + 1);
    return Arrays(input,
                  Layout::parse(layout ? *layout : Front::kLayouts[rank - 2], rank, "each tile"),
                  "image", true);
  }
  int64_t tile_count() const { return tile_count_; }

  static Layout layout_of(const Tensor& tensor, const std::optional<std::string>& name) {
    if (name) return Layout::parse(*name, tensor.rank(), "image");
    if (tensor.rank() < 2 || tensor.rank() > 5) {
      fail("image must have 2 to 5 axes, but has shape ", to_string(tensor.shape));
    }
    const std::string_view usual = Front::kLayouts[tensor.rank() - 2];
    if (usual == "HWC" && tensor.shape[2] > 4) {
      fail("image of shape ", to_string(tensor.shape),
           " could be one image with many channels or a grey batch; pass layout=\"HWC\", "
           "layout=\"NHW\" or layout=\"CHW\"");
    }
    return Layout::parse(usual, tensor.rank(), "image");
  }

  // For work that moves pixels: refuses what looks like the other framework's layout, which would
  // be warped along its channels.
  void require_likely_axes() const {
    constexpr int kMany = 16;
    if (!layout_is_default_ || !layout_.channels) return;
    const int64_t* last = &tensor_.shape.back();
    const int64_t channels = layout_.channels_first ? last[-2] : last[0];
    const int64_t opposite = layout_.channels_first ? last[0] : last[-2];
    if (channels < kMany || last[-1] < kMany || (opposite != 1 && opposite != 3)) return;
    Layout other = layout_;
    other.channels_first = !layout_.channels_first;
    fail("image of shape ", to_string(tensor_.shape), " would have ", channels,
         " channels; pass layout=\"", other.name(), "\" if it has ", opposite, ", or layout=\"",
         layout_.name(), "\" if that is right");
  }

  const Batch& input() const { return batch_; }
  Layout layout() const { return layout_; }

  // Calls `apply` with the context of the input's device, and returns what it allocated.
  template <class Operator>
  std::vector<Array> run(Operator apply) {
    {
      typename Front::Call call(input_);
      apply(Context{call.device(), *this});
    }
    return std::move(outputs_);
  }

  Batch allocate(const OutputSpec& spec) override {
    const Layout layout = spec.layout(layout_);
    Tensor tensor{nullptr, spec.type, spec.shape(tensor_.shape, layout_), {}};
    const bool interleaved =
        Front::kKeepsChannelsLast && !spec.channels_first && is_channels_last();
    tensor.strides =
        interleaved ? channels_last_strides(tensor.shape) : contiguous_strides(tensor.shape);
    outputs_.push_back(Front::empty(input_, tensor));
    Batch batch;
    batch.append(Front::view(outputs_.back()), layout, "the output", bool(spec.tiles));
    return batch;
  }

 private:
  bool is_channels_last() const {
    const int c = tensor_.rank() - 3;
    return layout_.channels_first && tensor_.shape[c] > 1 && tensor_.strides[c] == 1 &&
           tensor_.strides[c + 2] > 1;
  }

  static Shape channels_last_strides(Shape shape) {
    std::rotate(shape.end() - 3, shape.end() - 2, shape.end());
    Shape strides = contiguous_strides(shape);
    std::rotate(strides.end() - 3, strides.end() - 1, strides.end());
    return strides;
  }

  const Array& input_;
  Tensor tensor_;
  Layout layout_;
  bool layout_is_default_ = false;
  int64_t tile_count_ = 0;
  Batch batch_;
  std::vector<Array> outputs_;
};

// A new array on the device of `like`.
template <class Front>
typename Front::Array contiguous_like(const typename Front::Array& like, DType type,
                                      const Shape& shape) {
  return Front::empty(like, {nullptr, type, shape, contiguous_strides(shape)});
}

}  // namespace augfuse::dense
