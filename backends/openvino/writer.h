#pragma once

#include <string>

#include "decant/ir/graph.h"

namespace decant::openvino {

struct WriteOptions {
  bool compress_to_fp16 = false;
};

/// Writes IR v11: `xml_path`, and the weights beside it under the extension `.bin`. Equal graphs
/// give equal bytes. If it fails, files that were there before are untouched.
void write_model(Graph graph, const std::string& xml_path, const WriteOptions& options);

}  // namespace decant::openvino
