#pragma once

#include <string>

#include "decant/backends/openvino/weights_file.h"

namespace decant::openvino {

/// The XML of a graph that has been lowered.
std::string xml_text(const Graph& graph, const WeightsFile& weights);

}  // namespace decant::openvino
