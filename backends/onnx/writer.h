#pragma once

#include <functional>
#include <string>

#include "decant/ir/graph.h"

namespace decant::onnx {

struct WriteOptions {
  bool compress_to_fp16 = false;
  /// Told what share of the weights has been written.
  std::function<void(double)> progress;
};

/// Writes ONNX with the standard ops of opset 21. Weights that would take the file past protobuf's
/// limit of 2 GiB go to `path` + ".data". Gives the paths. If it fails, files that were there
/// before are untouched.
Strings write_model(Graph graph, const std::string& path, const WriteOptions& options);

}  // namespace decant::onnx
