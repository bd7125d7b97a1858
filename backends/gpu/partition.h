#pragma once

#include <unordered_set>

#include "decant/ir/graph.h"

namespace decant::gpu {

using ValueSet = std::unordered_set<const Value*>;

/// Consecutive nodes that one device runs. Constants belong to no segment.
struct Segment {
  bool is_on_gpu;
  std::vector<const Node*> nodes;
  std::vector<const Value*> inputs;
  std::vector<const Value*> outputs;
  /// The graph's values that follow from constants and shapes alone. The host computes them.
  std::shared_ptr<const ValueSet> shape_arithmetic;

  /// The same nodes as a graph of their own.
  Graph as_graph() const;
};

/// The GPU takes each node that it has a kernel for, unless the node's arguments depend on data or
/// its weights are larger than `largest_tensor`.
std::vector<Segment> partition(const Graph& graph, uint64_t largest_tensor);

}  // namespace decant::gpu
