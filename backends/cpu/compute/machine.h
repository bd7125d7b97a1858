#pragma once

#include "decant/backends/cpu/kernels/kernels.h"
#include "decant/backends/cpu/system/thread_pool.h"

namespace decant::cpu {

// What a model runs on.
struct Machine {
  const Kernels& kernels;
  ThreadPool& pool;
};

}  // namespace decant::cpu
