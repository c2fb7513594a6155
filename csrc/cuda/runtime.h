// The few calls into the CUDA runtime.
#pragma once

#include <string>

namespace augfuse::cuda {

#ifdef AUGFUSE_WITHOUT_CUDA
inline constexpr bool kIsBuilt = false;
#else
inline constexpr bool kIsBuilt = true;
#endif

struct Versions {
  int runtime, driver;  // as 1000 * major + 10 * minor; each is 0 if there is none
};

Versions versions();
int gpu_count();

// Why kernels built with this runtime cannot run on this driver, and the fix; empty if they can.
inline std::string driver_problem(Versions versions) {
  const std::string needed = std::to_string(versions.runtime / 1000);
  const std::string offered = std::to_string(versions.driver / 1000);
  if (versions.runtime == 0)
    return "this build of augfuse has no CUDA kernels; use a wheel for a GPU";
  if (versions.driver == 0) return "no NVIDIA driver is installed, so only the CPU can be used";
  if (versions.driver / 1000 >= versions.runtime / 1000) return "";
  return "augfuse was built with CUDA " + needed + ", but the NVIDIA driver supports only CUDA " +
         offered + ". Update the driver (CUDA 13 needs 580 or newer), or install the wheel for " +
         "CUDA 12, which the augfuse checkout builds with: make wheel CUDA=12";
}

// Throws if the driver is too old, or if `stream` is being captured into a graph.
void require_ready(void* stream);

// A float in host memory that kernels on any device can write, and that is never freed.
float* alarm_of_this_thread(void* stream);

void wait_for(void* stream);

// Throws if the launch just made was refused.
void check_launch();

}  // namespace augfuse::cuda
