#pragma once

#include <span>

#include "decant/ir/graph.h"

namespace decant {

/// Runs each node's `evaluate` in order, on one tensor per parameter, and gives one per result.
/// A result may share memory with an input or a constant.
Tensors interpret(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace decant
