#pragma once

#include <string>

#include "decant/backends/openvino/weights_file.h"

namespace decant::openvino {

/// The XML of a graph that has been lowered. Fails, naming the node, on what IR cannot express.
std::string xml_text(const Graph& graph, const WeightsFile& weights);

}  // namespace decant::openvino
