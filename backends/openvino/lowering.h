#pragma once

#include "decant/passes/rewrite.h"

namespace decant::openvino {

/// Rewrites what OpenVINO lacks, means otherwise or computes wrongly, into ops that it runs right.
void lower(Graph& graph);

std::vector<Rule> window_lowering_rules();

}  // namespace decant::openvino
