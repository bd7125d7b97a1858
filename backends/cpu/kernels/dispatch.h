#pragma once

#include <vector>

#include "decant/backends/cpu/kernels/kernels.h"

namespace decant::cpu {

// The builds of the kernels that this processor can run, fastest first.
std::vector<const Kernels*> supported_kernels();

// Whether these kernels multiply bf16 by an instruction of this processor.
bool has_native_bf16(const Kernels& kernels);

}  // namespace decant::cpu
