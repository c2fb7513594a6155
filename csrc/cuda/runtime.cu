#include <cuda_runtime_api.h>

#include <stdexcept>

#include "cuda/runtime.h"

namespace augfuse::cuda {
namespace {

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would be blamed for it
  std::string message = std::string("augfuse: CUDA error: ") + cudaGetErrorString(status);
  if (status == cudaErrorNoKernelImageForDevice) {
    message +=
        ". This build lacks the GPU's architecture (sm_75 or newer is needed); in the augfuse "
        "checkout run: CUDAARCHS=native pip install --force-reinstall --no-deps .";
  }
  throw std::runtime_error(message);
}

}  // namespace

Versions versions() {
  Versions result{CUDART_VERSION, 0};
  check(cudaDriverGetVersion(&result.driver));
  return result;
}

int gpu_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) cudaGetLastError();
  return count;
}

void require_ready(void* stream) {
  static const std::string problem = driver_problem(versions());
  if (!problem.empty()) throw std::runtime_error(problem);

  cudaStreamCaptureStatus capture;
  check(cudaStreamIsCapturing(static_cast<cudaStream_t>(stream), &capture));
  if (capture != cudaStreamCaptureStatusNone) {
    throw std::runtime_error(
        "augfuse cannot be captured in a CUDA graph: its parameters are drawn and fitted on the "
        "host, so a replay would repeat them. Call it before the captured region.");
  }
}

float* alarm_of_this_thread(void* stream) {
  thread_local void* alarm = nullptr;
  if (!alarm) {
    require_ready(stream);  // allocating would ruin a capture
    check(cudaHostAlloc(&alarm, sizeof(float), cudaHostAllocPortable | cudaHostAllocMapped));
    *static_cast<float*>(alarm) = 0;
  }
  return static_cast<float*>(alarm);  // with unified addressing, also its address on a device
}

void wait_for(void* stream) {
  require_ready(stream);
  check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)));
}

void check_launch() { check(cudaGetLastError()); }

}  // namespace augfuse::cuda
