#pragma once

#include <string>

#include "decant/ir/read_options.h"

namespace decant::openvino {

/// Reads IR v10 or v11. The weights stay in the `.bin` beside the XML.
Graph read_model(const std::string& xml_path, const ReadOptions& options);

struct SupportedLayer {
  std::string type;
  int since_opset;
};
std::vector<SupportedLayer> supported_layers();

}  // namespace decant::openvino
