#include "bindings/torch/accelerator.h"

#include <dlfcn.h>
#include <torch/csrc/stable/ops.h>

namespace augfuse::torch_binding {

namespace stable = torch::stable;

bool is_for_gpu_kernels(const stable::Tensor& image) { return image.is_cuda(); }

// The function lives in libtorch_cuda, which a CPU-only torch lacks, so it cannot be linked.
void* current_stream(const stable::Tensor& image) {
  using Getter = AOTITorchError (*)(int32_t, void**);
  static const auto get_stream = [] {
    void* library = dlopen("libtorch_cuda.so", RTLD_NOW | RTLD_NOLOAD);
    void* symbol = library ? dlsym(library, "aoti_torch_get_current_cuda_stream") : nullptr;
    if (!symbol) throw std::runtime_error("augfuse needs a CUDA build of torch for GPU tensors");
    return reinterpret_cast<Getter>(symbol);
  }();
  void* stream;
  TORCH_ERROR_CODE_CHECK(get_stream(image.get_device_index(), &stream));
  return stream;
}

stable::Tensor staging_memory(int64_t bytes) {
  return stable::empty({bytes}, torch::headeronly::ScalarType::Byte, std::nullopt,
                       stable::Device(torch::headeronly::DeviceType::CPU), /*pin_memory=*/true);
}

}  // namespace augfuse::torch_binding
