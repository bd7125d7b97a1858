#pragma once

#include <string>

#include "decant/ir/graph.h"
#include "decant/ir/read_options.h"

namespace decant::onnx {

/// Imports an ONNX file. Large weights are not read: the graph's constants refer to the files.
Graph read_model(const std::string& path, const ReadOptions& options = {});

/// An ONNX op that can be imported, from the opset `since` of its domain on.
struct SupportedOp {
  std::string name;
  int since;
};
std::vector<SupportedOp> supported_ops();

}  // namespace decant::onnx
