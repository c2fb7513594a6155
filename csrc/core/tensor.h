// What a binding knows of an array, and how a layout turns it into clips.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/image.h"

namespace augfuse {

using Shape = std::vector<int64_t>;

struct Tensor {
  void* data = nullptr;
  DType type = DType::kUnsupported;
  Shape shape, strides;  // strides count elements

  int rank() const { return static_cast<int>(shape.size()); }
  // The sub-array at `index` along the first axis.
  Tensor operator[](int64_t index) const;
};

Shape contiguous_strides(const Shape& shape);
std::string to_string(const Shape& shape);

// Every element, in row-major order.
std::vector<double> read_numbers(const Tensor& tensor, std::string_view name);

// Coordinates that are moved keep float64, and are float32 otherwise.
inline DType coordinate_type(DType given) {
  return given == DType::kFloat64 ? given : DType::kFloat32;
}
// Into a contiguous array of such a type.
void write_coordinates(std::span<const double> values, const Tensor& tensor);

// The axes of a sample, or of a batch when the name starts with N.
struct Layout {
  bool batch = false;
  char frame_letter = 0;  // 'T' or 'F' if there are frames, and 'D' for the slices of a volume
  bool channels = false, channels_first = false;

  // Throws unless `name` is a layout with `rank` axes.
  static Layout parse(std::string_view name, int rank, std::string_view argument);
  std::string name() const;
  int leading_axes() const { return batch + (frame_letter != 0); }
  int height_axis() const { return leading_axes() + channels_first; }
  bool has_depth() const { return frame_letter == 'D'; }
  // A volume's channels come before its slices, and a clip's after its frames.
  int frame_axis() const { return batch + (has_depth() && channels_first); }
};

// What an operator asks a binding to allocate for each sample.
struct OutputSpec {
  DType type;
  std::function<Size(Size)> size;       // from the size of the input
  std::function<int(Size)> tiles = {};  // likewise the length of the tile axis, if there is one
  std::optional<bool> channels_first = std::nullopt;  // as the input unless given
  std::function<int(int)> channels = {};              // from the input's, if they may differ

  Layout layout(const Layout& input) const;
  Shape shape(const Shape& input, const Layout& input_layout) const;
};

struct Batch {
  DType type = DType::kUnsupported;
  std::vector<Clip> samples;

  int64_t size() const { return static_cast<int64_t>(samples.size()); }
  const Clip& operator[](int64_t sample) const { return samples[sample]; }
  // Adds the sample or samples in `tensor`, refusing sizes past the limits.
  void append(const Tensor& tensor, const Layout& layout, std::string_view argument,
              bool has_tile_axis = false);
};

void require_image_type(DType type);

// A `size` argument: (height, width).
std::optional<Size> parse_size(const std::optional<Shape>& size);

}  // namespace augfuse
