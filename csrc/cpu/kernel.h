#pragma once

#include "core/job.h"
#include "cpu/isa.h"

namespace augfuse::cpu {

// Threads share a job by bands of rows that start at multiples of this. The spline's tiles then
// fall in the same places however the job is cut, and so do its roundings.
inline constexpr int kBandRows = 32;

// Writes output rows [top, bottom) of a job.
using Kernel = void(const Job& job, const Tables& tables, int top, int bottom);

}  // namespace augfuse::cpu
