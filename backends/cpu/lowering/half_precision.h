#pragma once

#include "decant/ir/graph.h"

namespace decant::cpu {

// Restates arithmetic on f16 and bf16 in f32, for which there are kernels. A value is rounded to
// its own type only for the model's outputs, and for ops to which its last bit matters:
// comparisons, roundings and conversions.
void widen_half_precision(Graph& graph);

}  // namespace decant::cpu
