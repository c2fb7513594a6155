// Torch tensors as `bindings/dense.h` wants them, through the stable ABI alone.
#pragma once

#include <torch/csrc/stable/accelerator.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>

#include "bindings/dense.h"

namespace augfuse::torch_binding {

struct Front {
  using Array = torch::stable::Tensor;
  static constexpr dense::DefaultLayouts kLayouts = dense::kTorchLayouts;
  static constexpr bool kKeepsChannelsLast = true;

  class Call final : Threads, Gpu {
   public:
    explicit Call(const Array& image);
    Device device();

   private:
    int count() const override;
    void run(int workers, const std::function<void()>& worker) override;
    void* stream() const override;
    void* scratch(size_t bytes) override;
    const void* upload(std::span<const std::byte> bytes) override;

    const Array& image_;
    std::optional<torch::stable::accelerator::DeviceGuard> guard_;
    // Freed at the end of the call. The allocator reuses them only in the stream's order.
    std::vector<Array> device_memory_;
  };

  static Tensor view(const Array& array);
  static Tensor host_view(const Array& array);
  static bool share_device(const Array& a, const Array& b) {
    return a.is_cuda() == b.is_cuda() && a.get_device_index() == b.get_device_index();
  }
  static Array empty(const Array& like, const Tensor& tensor);
  static Array over(std::shared_ptr<void> memory, DType type, const Shape& shape);
};

}  // namespace augfuse::torch_binding
