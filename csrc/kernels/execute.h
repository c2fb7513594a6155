#pragma once

#include "core/context.h"
#include "core/plan.h"

namespace augfuse {

// Runs each pass of the plan on the kernel that suits it. On a GPU it returns once they are queued.
void execute(const Device& device, Plan& plan);

}  // namespace augfuse
