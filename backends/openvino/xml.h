#pragma once

#include <string>

#include "decant/backends/openvino/weights_file.h"

namespace decant::openvino {

/// The XML of a graph that has been lowered, as IR v11 or v10.
std::string xml_text(const Graph& graph, const WeightsFile& weights, int version);

}  // namespace decant::openvino
