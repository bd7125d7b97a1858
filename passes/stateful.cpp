#include "decant/passes/stateful.h"

#include <algorithm>

#include "decant/ir/algebra.h"
#include "decant/ir/ops/control_flow.h"
#include "decant/ir/ops/recurrent.h"
#include "decant/ir/ops/state.h"
#include "decant/ir/unique_names.h"
#include "decant/passes/rewrite.h"

namespace decant {
namespace {

Value* read_variable(Builder& builder, const std::string& id, const ValueType& type, Values start) {
  return builder.op(ops::ReadValue, std::move(start),
                    {{attr::variable_id, id},
                     {attr::variable_type, type.element},
                     {attr::variable_shape, type.shape}});
}

void assign_variable(Graph& graph, const std::string& id, Value* value) {
  graph.add(ops::Assign, {value}, {{attr::variable_id, id}})->name = id;
}

/// Pairs of an input that a state enters by and the output that it leaves by.
std::vector<std::pair<size_t, size_t>> states_of(const Node& node) {
  std::vector<std::pair<size_t, size_t>> states;
  if (node.is(ops::Loop)) {
    for (int64_t i = 0; i < node[attr::carried]; ++i) {
      states.emplace_back(i + 2, i);
    }
  } else if (node.attrs().has(attr::direction)) {
    require(node[attr::direction] == Direction::forward,
            "{} also runs backward in time, so it cannot go on from its last state", node);
    for (size_t i = 1; i < node.outputs().size(); ++i) {
      states.emplace_back(i, i);
    }
  }
  return states;
}

}  // namespace

void make_stateful(Graph& graph, Node* parameter, Node* result) {
  const ValueType type = parameter->output()->type();
  const ValueType& next = result->input(0)->type();
  require(type.shape.is_static(), "a variable needs a fixed shape, but '{}' is {}; give it one",
          parameter->name, type);
  require(next.element == type.element && next.shape.accepts(type.shape.to_ints()),
          "the output '{}' {} cannot be fed back to the input '{}' {}", result->name, next,
          parameter->name, type);
  const std::string id = parameter->name + result->name;
  Region region{Builder(graph, parameter)};
  region.builder().name = id;
  const Expr zeros = filled(region, 0, type.element, {type.shape.to_ints()});
  graph.replace(parameter->output(), read_variable(region.builder(), id, type, {zeros.value()}));
  assign_variable(graph, id, result->input(0));
  graph.erase(parameter);
  graph.erase(result);
}

void keep_recurrent_states(Graph& graph, bool from_zeros) {
  UniqueNames ids;
  bool found_any = false;
  for (Node& node : graph.nodes()) {
    for (const auto& [input, output] : states_of(node)) {
      const std::string id = ids.claim(concat("{}/variable_{}", node.name, input));
      Region region{Builder(graph, &node)};
      region.builder().name = id;
      Expr start(region, node.input(input));
      if (from_zeros) start = filled(region, 0, start.type(), {shape_of(start)});
      const ValueType type = generalize(start->type(), node.output(output)->type());
      graph.set_input(&node, input, read_variable(region.builder(), id, type, {start.value()}));
      assign_variable(graph, id, node.output(output));
      found_any = true;
    }
  }
  require(found_any, "the model has no recurrent layer or loop outside its sub-graphs");
  remove_dead_nodes(graph);
}

}  // namespace decant
