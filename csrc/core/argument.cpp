#include "core/argument.h"

#include "core/error.h"

namespace augfuse {

Argument Argument::dense(std::string_view name, const Tensor& tensor, int64_t samples,
                         int columns) {
  Argument argument(name, columns);
  const int item_rank = columns ? 2 : 0;
  if (tensor.rank() == item_rank) {
    argument.append(tensor);
    return argument;
  }
  if (tensor.rank() != item_rank + 1 || (tensor.shape[0] != samples && tensor.shape[0] != 1)) {
    const std::string row = "K, " + std::to_string(columns) + ")";
    fail(name, " must have shape ", columns ? "(" + row : "()", " or (", samples,
         columns ? ", " + row : ",)", " for a batch of ", samples, ", but has ",
         to_string(tensor.shape));
  }
  for (int64_t sample = 0; sample < tensor.shape[0]; ++sample) argument.append(tensor[sample]);
  return argument;
}

Argument Argument::constant(std::string_view name, double value) {
  return dense(name, {&value, DType::kFloat64, {}, {}}, 1);
}

void Argument::append(const Tensor& tensor, std::optional<int64_t> frames) {
  require(tensor.type != DType::kUnsupported, name_, " must hold real numbers");
  const size_t offset = values_.size();
  if (!frames) {
    append_item(tensor);
    entries_.push_back({offset, values_.size() - offset, 0});
    return;
  }
  if (tensor.rank() == 0 || (tensor.shape[0] != *frames && tensor.shape[0] != 1)) {
    fail(name_, " of sample ", entries_.size(), " has shape ", to_string(tensor.shape),
         ", but the image has ", *frames, " frames");
  }
  const int64_t items = tensor.shape[0];
  for (int64_t frame = 0; frame < items; ++frame) append_item(tensor[frame]);
  const size_t length = items ? (values_.size() - offset) / items : 0;
  entries_.push_back({offset, length, items > 1 ? length : 0});
  varies_by_frame_ = true;
}

void Argument::append_item(const Tensor& tensor) {
  if (!columns_) {
    if (tensor.rank() != 0 && tensor.shape != Shape{1}) {
      fail(name_, " of sample ", entries_.size(), " must be one number, but has shape ",
           to_string(tensor.shape));
    }
    values_.push_back(read_number(tensor.data, tensor.type, 0));
    return;
  }
  if (tensor.shape == Shape{0}) return;  // an empty list
  if (tensor.rank() != 2 || tensor.shape[1] != columns_) {
    fail(name_, " of sample ", entries_.size(), " must have shape (K, ", columns_, "), but has ",
         to_string(tensor.shape));
  }
  for (int64_t row = 0; row < tensor.shape[0]; ++row) {
    for (int column = 0; column < columns_; ++column) {
      const int64_t index = row * tensor.strides[0] + column * tensor.strides[1];
      values_.push_back(read_number(tensor.data, tensor.type, index));
    }
  }
}

std::span<const double> Argument::item(int64_t sample, int64_t frame) const {
  const Entry& entry = entries_[entries_.size() == 1 ? 0 : sample];
  return std::span(values_).subspan(entry.offset + frame * entry.stride_frame, entry.length);
}

}  // namespace augfuse
