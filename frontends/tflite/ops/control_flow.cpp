// Operators that run subgraphs, and variables.

#include "decant/frontends/tensorflow/loops.h"
#include "decant/frontends/tflite/importers.h"
#include "decant/ir/composites/flow.h"
#include "decant/ir/ops/state.h"

namespace decant::tflite {
namespace {

tensorflow::LoopPart subgraph(OperatorReader& node, size_t which) {
  const Ints indices = subgraphs_of(node.op);
  require(which < indices.size(), "it lacks its options");
  return [&context = node.scope.context(), index = indices[which]](Region& region,
                                                                   const Exprs& inputs) {
    return Scope::call(context, index, region, inputs);
  };
}

Exprs branch(OperatorReader& node) {
  const Expr condition = node.input(0);
  Exprs arguments = node.stored_inputs();
  arguments.erase(arguments.begin());
  const auto side = [&](size_t which) {
    return [&, which](Region& region) { return subgraph(node, which)(region, arguments); };
  };
  return choose(node.region(), condition, side(0), side(1));
}

Exprs repeat_while(OperatorReader& node) {
  return tensorflow::while_loop(node.region(), node.stored_inputs(), subgraph(node, 0),
                                subgraph(node, 1));
}

Exprs initialize(OperatorReader& node) {
  Variables& variables = node.scope.context().variables;
  variables.are_being_initialized = true;
  subgraph(node, 0)(node.region(), {});
  variables.are_being_initialized = false;
  return {};
}

Expr new_handle(OperatorReader& node) {
  const std::string name = variable_name(node.options<schema::VarHandle>());
  Strings& names = node.scope.context().variables.names;
  if (std::ranges::count(names, name) == 0) names.push_back(name);
  return node.region().integer(std::ranges::find(names, name) - names.begin());
}

int64_t handle_of(OperatorReader& node) {
  const std::optional<double> handle = node.input(0)->scalar();
  require(handle >= 0 && handle < node.scope.context().variables.names.size(),
          "its variable is chosen while the model runs, which is not supported");
  return static_cast<int64_t>(*handle);
}

Expr read_variable(OperatorReader& node) {
  const Variables& variables = node.scope.context().variables;
  const auto found = variables.values.find(handle_of(node));
  require(found != variables.values.end(), "its variable has no initial value");
  return found->second;
}

Exprs assign_variable(OperatorReader& node) {
  require(node.region().depth() == 0, "assignments inside branches and loops are not supported");
  Variables& variables = node.scope.context().variables;
  const int64_t handle = handle_of(node);
  Expr value = node.input(1);
  if (!variables.are_being_initialized) {
    variables.assigned.insert(handle);
  } else if (variables.state.contains(variables.names[handle])) {
    value = build(ops::ReadValue, {value},
                  {{attr::variable_id, variables.names[handle]},
                   {attr::variable_type, value.type()},
                   {attr::variable_shape, value.shape()}});
  }
  variables.values[handle] = value;
  return {};
}

}  // namespace

std::string variable_name(const schema::VarHandle& handle) {
  return text_of(handle.container()) + text_of(handle.name());
}

Ints subgraphs_of(const schema::Operator& op) {
  if (const auto* given = op.options_as_If())
    return {given->then_subgraph(), given->else_subgraph()};
  if (const auto* given = op.options_as_While()) {
    return {given->condition_subgraph(), given->body_subgraph()};
  }
  if (const auto* given = op.options_as_CallOnce()) return {given->subgraph()};
  if (const auto* given = op.later_options_as_Composite()) return {given->decomposition()};
  return {};
}

void store_state(const Variables& variables) {
  for (const int64_t handle : variables.assigned) {
    build_all(ops::Assign, {variables.values.at(handle)},
              {{attr::variable_id, variables.names[handle]}});
  }
}

Importers control_flow_importers() {
  using Node = OperatorReader&;
  return {
      {"ASSIGN_VARIABLE", assign_variable},
      {"CALL_ONCE", initialize},
      {"IF", branch},
      {"READ_VARIABLE", read_variable},
      {"STABLEHLO_COMPOSITE",
       [](Node node) { return subgraph(node, 0)(node.region(), node.stored_inputs()); }},
      {"VAR_HANDLE", new_handle},
      {"WHILE", repeat_while},
  };
}

}  // namespace decant::tflite
