#pragma once

#include <functional>
#include <string>

#include "decant/ir/graph.h"

namespace decant::openvino {

struct WriteOptions {
  bool compress_to_fp16 = false;
  /// 11, 10 or 7.
  int version = 11;
  /// Told what share of the weights has been written.
  std::function<void(double)> progress;
};

/// Writes `xml_path`, and the weights beside it under the extension `.bin`, and gives both paths.
/// Equal graphs give equal bytes. If it fails, files that were there before are untouched.
Strings write_model(Graph graph, const std::string& xml_path, const WriteOptions& options);

}  // namespace decant::openvino
