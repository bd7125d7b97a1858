#pragma once

#include "decant/ir/graph.h"

namespace decant::onnx {

/// Whether the opset that we write has the type.
bool has_element_type(ElementType type);

/// LSTMSequence with its gates in ONNX's order.
const OpDef& lstm_in_onnx_order();

/// Spells out the ops that ONNX lacks, in ops that have an exporter.
void lower(Graph& graph);

}  // namespace decant::onnx
