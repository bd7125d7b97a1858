#pragma once

#include "decant/ir/algebra.h"
#include "decant/passes/rewrite.h"

// What the writers share when they rewrite a graph into the ops of their formats.

namespace decant {

/// A rule in the notation of `algebra.h`. It is given the node's inputs, and declines by returning
/// nothing, or one absent Expr.
Rule lowering(const OpDef& op, std::function<Outputs(const Node&, const Exprs& inputs)> build);

/// `rewrite`, on a graph's bodies too.
void rewrite_with_bodies(Graph& graph, const std::vector<Rule>& rules);

/// Stores weights of a type that the format lacks in the type that the model converts them to.
Rule widening_rule(bool (*format_has)(ElementType));

/// Writes attention as two matrix products around a Softmax.
Rule attention_spelled_out();

}  // namespace decant
