#pragma once

#include "decant/ir/graph.h"
#include "onnx-ml.pb.h"

// A lowered graph as protobuf messages.

namespace decant::onnx {

#pragma GCC visibility push(hidden)

struct ExportedGraph {
  ::onnx::GraphProto proto;
  /// The initializers that `proto` lacks, by name. Sub-graphs find theirs here too.
  std::vector<std::pair<std::string, Constant>> large_constants;
};

/// Fails, naming the node, on what ONNX cannot express.
ExportedGraph export_graph(const Graph& graph);

/// A tensor's name, type and shape.
::onnx::TensorProto tensor_header(const std::string& name, const Constant& constant);

#pragma GCC visibility pop

}  // namespace decant::onnx
