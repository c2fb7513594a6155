#include "core/tensor.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"

namespace augfuse {

std::ostream& operator<<(std::ostream& out, Size size) {
  return out << size.height << "x" << size.width;
}

Tensor Tensor::operator[](int64_t index) const {
  return {static_cast<char*>(data) + index * strides[0] * info(type).size, type,
          Shape(shape.begin() + 1, shape.end()), Shape(strides.begin() + 1, strides.end())};
}

Shape contiguous_strides(const Shape& shape) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    require(!__builtin_mul_overflow(stride, std::max<int64_t>(shape[axis], 1), &stride),
            "the output would have more than 2^63 elements");
  }
  return strides;
}

std::string to_string(const Shape& shape) {
  std::string text = "(";
  for (int64_t extent : shape) text += (text.size() > 1 ? ", " : "") + std::to_string(extent);
  return text + (shape.size() == 1 ? ",)" : ")");
}

std::vector<double> read_numbers(const Tensor& tensor, std::string_view name) {
  require(tensor.type != DType::kUnsupported, name, " must hold real numbers");
  std::vector<double> values;
  values.reserve(
      std::accumulate(tensor.shape.begin(), tensor.shape.end(), int64_t{1}, std::multiplies{}));
  const auto read_from = [&](const auto& self, int axis, int64_t index) -> void {
    if (axis == tensor.rank())
      return values.push_back(read_number(tensor.data, tensor.type, index));
    for (int64_t i = 0; i < tensor.shape[axis]; ++i)
      self(self, axis + 1, index + i * tensor.strides[axis]);
  };
  read_from(read_from, 0, 0);
  return values;
}

void write_coordinates(std::span<const double> values, const Tensor& tensor) {
  if (tensor.type == DType::kFloat64) {
    std::ranges::copy(values, static_cast<double*>(tensor.data));
  } else {
    std::ranges::copy(values, static_cast<float*>(tensor.data));
  }
}

Layout Layout::parse(std::string_view name, int rank, std::string_view argument) {
  Layout layout;
  std::string_view rest = name;
  layout.batch = rest.starts_with('N');
  rest.remove_prefix(layout.batch);
  const bool is_volume = rest == "DHW" || rest == "DHWC" || rest == "CDHW";
  if (rest == "CDHW") rest = "DCHW";
  if (is_volume || rest.starts_with('T') || rest.starts_with('F')) {
    layout.frame_letter = rest[0];
    rest.remove_prefix(1);
  }
  require(rest == "HW" || rest == "HWC" || rest == "CHW", "layout \"", name,
          "\" must be HW, HWC or CHW, after an optional N (batch) and T or F (frames); or for "
          "volumes DHW, CDHW or DHWC");
  require(std::ssize(name) == rank, "layout \"", name, "\" has ", name.size(), " axes, but ",
          argument, " has ", rank);
  layout.channels = rest != "HW";
  layout.channels_first = rest == "CHW";
  return layout;
}

std::string Layout::name() const {
  std::string name = batch ? "N" : "";
  if (has_depth() && channels_first) return name + "CDHW";
  if (frame_letter) name += frame_letter;
  return name + (!channels ? "HW" : channels_first ? "CHW" : "HWC");
}

Layout OutputSpec::layout(const Layout& input) const {
  Layout output = input;
  if (channels_first) {
    output.channels = true;
    output.channels_first = *channels_first;
  }
  return output;
}

Shape OutputSpec::shape(const Shape& input, const Layout& input_layout) const {
  require(!input_layout.has_depth(), "layout ", input_layout.name(),
          " needs a recipe with a step of ", "augfuse.volumes, or Compose(steps, volumes=True)");
  const int y = input_layout.height_axis();
  const Size image{static_cast<int>(input[y]), static_cast<int>(input[y + 1])}, plane = size(image);
  const int given =
      input_layout.channels ? int(input[input_layout.channels_first ? y - 1 : y + 2]) : 1;
  const int count = channels ? channels(given) : given;
  const Layout output = layout(input_layout);
  require(output.channels || count == 1, "the result has ", count, " channels, but the image has ",
          "no axis for them in layout ", input_layout.name(), "; give it one of length 1");

  Shape result(input.begin(), input.begin() + output.leading_axes());
  if (tiles) result.push_back(tiles(image));
  if (output.channels_first) result.push_back(count);
  result.push_back(plane.height);
  result.push_back(plane.width);
  if (output.channels && !output.channels_first) result.push_back(count);
  return result;
}

void Batch::append(const Tensor& tensor, const Layout& layout, std::string_view argument,
                   bool has_tile_axis) {
  const int y = layout.height_axis() + has_tile_axis, x = y + 1;
  const int c = layout.channels_first ? y - 1 - layout.has_depth() : y + 2;
  const int64_t height = tensor.shape[y], width = tensor.shape[x];
  const int64_t channels = layout.channels ? tensor.shape[c] : 1;
  // An image without objects has no instance masks.
  const bool lacks_channels = channels == 0 && argument == "image";
  if (std::min(height, width) < 1 || std::max(height, width) > kMaxSide || lacks_channels ||
      channels > kMaxChannels) {
    fail(argument, " of sample ", size(), " has shape ", to_string(tensor.shape), " in layout ",
         layout.name(), ", but must have 1 to ", kMaxSide, " pixels a side and 1 to ", kMaxChannels,
         " channels");
  }

  type = tensor.type;
  Clip clip;
  clip.first = {tensor.data,
                tensor.strides[y],
                tensor.strides[x],
                channels > 1 ? tensor.strides[c] : 1,
                {static_cast<int>(height), static_cast<int>(width)},
                static_cast<int>(channels),
                type};
  if (layout.frame_letter) {
    clip.frames = tensor.shape[layout.frame_axis()];
    clip.stride_frame = tensor.strides[layout.frame_axis()];
  }
  if (has_tile_axis) clip.stride_tile = tensor.strides[layout.leading_axes()];

  const Image start = clip.first;
  for (int64_t sample = 0; sample < (layout.batch ? tensor.shape[0] : 1); ++sample) {
    clip.first = start.advanced(sample * tensor.strides[0]);
    samples.push_back(clip);
  }
}

void require_image_type(DType type) {
  require(is_image_type(type),
          "image must have type uint8, uint16, int16, float16, bfloat16 or float32, but has ",
          type);
}

std::optional<Size> parse_size(const std::optional<Shape>& size) {
  if (!size) return std::nullopt;
  const Shape& values = *size;
  if (values.size() != 2 || std::min(values[0], values[1]) < 1 ||
      std::max(values[0], values[1]) > kMaxSide) {
    fail("size must be (height, width), each from 1 to ", kMaxSide, ", but is ", to_string(values));
  }
  return Size{static_cast<int>(values[0]), static_cast<int>(values[1])};
}

}  // namespace augfuse
