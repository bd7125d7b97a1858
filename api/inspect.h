#pragma once

#include <map>

#include "decant/api/model.h"
#include "decant/ir/outline.h"

namespace decant {

struct Summary {
  Ports inputs;
  /// Without types if the model has unsupported ops.
  Ports outputs;
  /// How many nodes of each op the file's main graph has.
  std::map<std::string, int64_t> source_ops;
  UnsupportedOps::Gaps unsupported;

  /// The converted model. It is absent, and the rest is empty, if any op is unsupported.
  std::optional<Model> model;
  /// These count the nodes in sub-graphs too.
  std::map<std::string, int64_t> ops;
  /// The elements of constants, less the integers that hold shapes and indices.
  int64_t parameters = 0;
  uint64_t parameter_bytes = 0;
  /// Twice the multiply-adds of convolutions, matrix products, attention and recurrent layers, in
  /// terms of the inputs' dynamic axes. An If counts as its costlier branch.
  Dim flops;
};

/// Converts a model and describes it. Unsupported ops are reported, not refused.
Summary inspect(const std::string& path, const ConvertOptions& options = {});

/// The graph in Graphviz's DOT language, with constants folded into their users' labels.
std::string to_dot(const Graph& graph);

}  // namespace decant
