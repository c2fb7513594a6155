#pragma once

#include "core/tensor.h"

namespace augfuse {

// A numeric parameter on the host: one item for the batch, one per sample or one per frame.
// An item is a number (`columns` is 0) or a table with `columns` columns, such as K points.
class Argument {
 public:
  explicit Argument(std::string_view name, int columns = 0) : name_(name), columns_(columns) {}

  // From an array that holds one item, or `samples` of them along a first axis.
  static Argument dense(std::string_view name, const Tensor& tensor, int64_t samples,
                        int columns = 0);
  static Argument constant(std::string_view name, double value);

  // Adds the next sample's item, or its items for `frames` frames along a first axis.
  void append(const Tensor& tensor, std::optional<int64_t> frames = std::nullopt);

  std::string_view name() const { return name_; }
  bool varies_by_frame() const { return varies_by_frame_; }
  std::span<const double> item(int64_t sample, int64_t frame = 0) const;
  double number(int64_t sample, int64_t frame = 0) const { return item(sample, frame)[0]; }

 private:
  struct Entry {
    size_t offset, length, stride_frame;
  };

  void append_item(const Tensor& tensor);

  std::string_view name_;
  int columns_;
  bool varies_by_frame_ = false;
  std::vector<double> values_;
  std::vector<Entry> entries_;
};

}  // namespace augfuse
