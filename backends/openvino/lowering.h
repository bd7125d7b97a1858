#pragma once

#include "decant/ir/algebra.h"
#include "decant/passes/rewrite.h"

namespace decant::openvino {

/// Whether IR has the type.
bool has_element_type(ElementType type);

/// Rewrites what OpenVINO lacks, means otherwise or computes wrongly, into ops that it runs right.
/// Fails, naming the node, on what IR cannot express.
void lower(Graph& graph);

/// A rule in the notation of `algebra.h`. It is given the node's inputs, and declines by returning
/// nothing, or one absent Expr.
Rule lowering(const OpDef& op, std::function<Outputs(const Node&, const Exprs& inputs)> build);

std::vector<Rule> arithmetic_lowering_rules();
std::vector<Rule> shape_lowering_rules();
std::vector<Rule> window_lowering_rules();

}  // namespace decant::openvino
