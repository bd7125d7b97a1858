#include "decant/backends/openvino/lowering.h"

#include <algorithm>

#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/io.h"

namespace decant::openvino {
namespace {

/// OpenVINO applies a slope of rank 1 along the channels, where NumPy would take the last axis.
Value* align_slope(Builder& builder, Node& node) {
  Value* x = node.input(0);
  Value* slope = node.input(1);
  if (slope->rank() != 1 || slope->shape()[0] == 1 || x->rank() <= 2) return nullptr;
  return builder.op(ops::PRelu, {x, builder.unsqueeze(slope, iota(0, x->rank() - 1))});
}

/// Names belong to tensors in IR, so each port needs a tensor of its own.
void separate_ports(Graph& graph) {
  const auto is_port = [](const Node* node) {
    return node->is(ops::Parameter) || node->is(ops::Result);
  };
  for (Node* result : graph.results()) {
    Value* value = result->input(0);
    const auto clashes = [&](const Node* other) {
      return is_port(other) && other->name != result->name;
    };
    if (!clashes(value->producer()) && std::ranges::none_of(value->uses(), clashes, &Use::node)) {
      continue;
    }
    Builder builder(graph, result);
    builder.name = result->name;
    graph.set_input(
        result, 0, builder.op(ops::Convert, {value}, {{attr::destination_type, value->element()}}));
  }
}

void apply_rules(Graph& graph, const std::vector<Rule>& rules) {
  change_bodies(graph, [&](Graph& body) { apply_rules(body, rules); });
  rewrite(graph, rules);
}

}  // namespace

void lower(Graph& graph) {
  std::vector<Rule> rules = window_lowering_rules();
  rules.emplace_back(ops::PRelu, align_slope);
  apply_rules(graph, rules);
  separate_ports(graph);
}

}  // namespace decant::openvino
