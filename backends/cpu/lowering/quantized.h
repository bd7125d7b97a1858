// Quantized models reach the plugin as plain arithmetic. Their activations stay floats in memory,
// and become integers only on their way into a product.
#pragma once

#include "decant/ir/graph.h"

namespace decant::cpu {

// Restates FakeQuantize, and integer products that end as floats, in f32 ops that have kernels.
// It must run before constants are folded.
void rewrite_quantized(Graph& graph);

// If the value is a dequantized byte, the step of which it is a whole multiple; otherwise 0.
float quantization_step(const Value* value);

}  // namespace decant::cpu
