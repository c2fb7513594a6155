// Turns a plan into one upload and one launch per kernel. Needs no CUDA header.
#pragma once

#include <span>

#include "core/packed_pass.h"

namespace augfuse {
class Gpu;
struct Plan;
}  // namespace augfuse

namespace augfuse::cuda {

// Whether summing all of a map in float32 stays within its share of the 1/32 px allowed.
inline bool is_precise_in_float(const PackedMap& map) { return map.float_error <= 1.0f / 40; }

// A map in float32, since converting it in every thread would be slow. What an affine map needs
// comes first, in three loads.
struct alignas(16) FloatMap {
  Affine<float> affine;
  Size from;
  int first_knot, knot_count;
  float fill;
  Border border;
  Curve curve;
  bool is_precise_enough;
  Affine<float> to_knots;
  Size lattice;
};

// A kernel's one argument. The pointers are to device memory.
struct Launch {
  const PackedPass* passes;
  const int* first_blocks;  // of each pass
  int pass_count, blocks;
  int blocks_per_pass;  // 0 if they differ, or if there are more passes than a grid has rows
  Tables tables;
  const FloatMap* float_maps;
  const Knot<float>* float_knots;

  int blocks_per_row() const { return blocks_per_pass ? blocks_per_pass : blocks; }
};

struct Kernel {
  int64_t (*blocks)(const PackedPass& pass);
  void (*start)(const Launch& launch, void* stream);
};

struct Job {
  const PackedPass* pass;
  Kernel kernel;
};

// Queues jobs that use the plan's tables, without waiting. Each kernel is launched once, in the
// order in which the jobs first name it.
void run(Gpu& gpu, const Plan& plan, std::span<const Job> jobs);

}  // namespace augfuse::cuda
