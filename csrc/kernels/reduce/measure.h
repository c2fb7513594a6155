// Fills the tables that a plan's measured operations read, before its passes run.
#pragma once

#include "core/context.h"
#include "core/plan.h"
#include "cuda/launch.h"

namespace augfuse {

void measure_on_cpu(Threads& threads, Plan& plan);

// The launches that must come before those of the passes.
std::vector<cuda::Job> measuring_jobs(Gpu& gpu, Plan& plan);

}  // namespace augfuse
