// Fills the tables that a plan's measured operations read, before its passes run.
#pragma once

#include <memory>

#include "core/context.h"
#include "core/plan.h"
#include "cuda/launch.h"

namespace augfuse {

// Returns the memory of the tables, which the passes need.
[[nodiscard]] std::unique_ptr<char[]> measure_on_cpu(Threads& threads, Plan& plan);

// The launches that must come before those of the passes.
std::vector<cuda::Job> measuring_jobs(Gpu& gpu, Plan& plan);

}  // namespace augfuse
