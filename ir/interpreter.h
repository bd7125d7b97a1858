#pragma once

#include <functional>
#include <span>

#include "decant/ir/graph.h"

namespace decant {

/// Told of each node that has run, with its outputs.
using NodeObserver = std::function<void(const Node&, const Tensors&)>;

/// Runs each node's `evaluate` in order, on one tensor per parameter, and gives one per result.
/// A result may share memory with an input or a constant.
Tensors interpret(const Graph& graph, std::span<const Tensor> inputs,
                  const NodeObserver& observe = {});

}  // namespace decant
