// Turns a plan into one upload and one launch per kernel. Needs no CUDA header.
#pragma once

#include "core/packed_pass.h"

namespace augfuse {
class Gpu;
struct Plan;
}  // namespace augfuse

namespace augfuse::cuda {

// A map's affine parts in float32, since converting them in every thread would be slow.
struct alignas(16) FloatMaps {
  Affine<float> affine, to_knots;
};

// A kernel's one argument. The pointers are to device memory.
struct Launch {
  const PackedPass* passes;
  const int* first_blocks;  // of each pass
  int pass_count, blocks;
  int blocks_per_pass;  // 0 if they differ
  Tables tables;
  const FloatMaps* float_maps;
  const Knot<float>* float_knots;
};

struct Kernel {
  int64_t (*blocks)(const PackedPass& pass);
  void (*start)(const Launch& launch, void* stream);
};

// Queues the plan on the GPU's stream without waiting. `kernels` has one entry per pass.
void run(Gpu& gpu, const Plan& plan, const Kernel* kernels);

}  // namespace augfuse::cuda
