#pragma once

#include <vector>

#include "decant/backends/cpu/kernels/kernels.h"

namespace decant::cpu {

// The builds of the kernels that this processor can run, fastest first.
std::vector<const Kernels*> supported_kernels();

}  // namespace decant::cpu
