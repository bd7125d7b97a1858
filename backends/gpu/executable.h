#pragma once

#include "decant/backends/plugin/plugin.h"

namespace decant::gpu {

/// Runs an optimized graph's segments in turn, and has `cpu` compile those that the GPU cannot run.
std::unique_ptr<Executable> make_executable(Graph graph, const Plugin& cpu, bool may_use_f16);

}  // namespace decant::gpu
