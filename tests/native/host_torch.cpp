// The torch binding with CPU tensors on its GPU branch, and the CUDA kernel bodies behind it.
#include "bindings/torch/accelerator.h"
#include "bindings/torch/kernels.h"
#include "host_gpu.h"

namespace augfuse::torch_binding {

bool is_for_gpu_kernels(const torch::stable::Tensor&) { return true; }

void* current_stream(const torch::stable::Tensor&) { return testing::HostGpu().stream(); }

torch::stable::Tensor staging_memory(int64_t bytes) {
  return torch::stable::empty({bytes}, torch::headeronly::ScalarType::Byte);
}

STABLE_TORCH_LIBRARY_IMPL(augfuse_on_host, CPU, library) { register_kernels(library); }

}  // namespace augfuse::torch_binding
