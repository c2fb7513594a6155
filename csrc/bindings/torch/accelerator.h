// The three things that the binding asks of a GPU. The tests answer them for CPU tensors instead,
// and so drive all the rest of its GPU branch without one.
#pragma once

#include <torch/csrc/stable/tensor.h>

namespace augfuse::torch_binding {

bool is_for_gpu_kernels(const torch::stable::Tensor& image);
void* current_stream(const torch::stable::Tensor& image);
// Host memory that torch keeps until the copies queued from it have run.
torch::stable::Tensor staging_memory(int64_t bytes);

}  // namespace augfuse::torch_binding
