#pragma once

#include "decant/frontends/onnx/node_reader.h"

namespace decant::onnx {

/// alpha * a * b, with the node's `alpha`, `transA` and `transB`.
Expr scaled_product(NodeReader& node, Expr a, Expr b);

/// What a Gemm node gives.
Expr gemm(NodeReader& node);

}  // namespace decant::onnx
