// Stands in for runtime.cu in a build without CUDA.
#include <stdexcept>

#include "cuda/runtime.h"

namespace augfuse::cuda {

Versions versions() { return {0, 0}; }
int gpu_count() { return 0; }

void require_ready(void*) { throw std::runtime_error(driver_problem(versions())); }
void wait_for(void* stream) { require_ready(stream); }

float* alarm_of_this_thread(void* stream) {
  require_ready(stream);
  return nullptr;
}

}  // namespace augfuse::cuda
