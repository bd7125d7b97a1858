#pragma once

#include <memory>

#include "decant/backends/cpu/compute/machine.h"
#include "decant/backends/cpu/plan/program.h"
#include "decant/backends/plugin/plugin.h"

namespace decant::cpu {

// Runs a program: plans it for each new set of input shapes, and keeps the most recent plans.
std::unique_ptr<Executable> make_executable(Program program, const Kernels& kernels,
                                            std::shared_ptr<ThreadPool> pool,
                                            int optimal_requests = 1);

}  // namespace decant::cpu
