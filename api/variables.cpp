#include "decant/api/variables.h"

#include "decant/ir/builder.h"
#include "decant/ir/ops/control_flow.h"
#include "decant/ir/ops/state.h"

namespace decant {
namespace {

/// The smallest tensor of the type, which is a variable's value if it has no initial one.
Tensor zeros_of(const ValueType& type) {
  if (!type.shape.has_rank()) return Tensor::zeros(type.element, {0});
  Ints dims;
  for (const Dim& dim : type.shape.dims()) {
    dims.push_back(dim.bounds().min);
  }
  return Tensor::zeros(type.element, dims);
}

Body identity(const ValueType& type) {
  Graph body;
  body.add_result("", body.add_parameter("", type));
  return std::make_shared<const Graph>(std::move(body));
}

/// Adds the variable's two inputs: its value, and whether that has been set.
Value* read_from_inputs(Graph& graph, Node* read) {
  const ValueType type = read->output()->type();
  Value* stored = graph.add_parameter("", type);
  Value* is_set = graph.add_parameter("", {ElementType::boolean, {}});
  if (read->inputs().empty()) return stored;
  Builder builder(graph, read);
  builder.name = read->name;
  return builder.op(ops::If, {is_set, stored, read->input(0)},
                    {{attr::then_body, identity(type)}, {attr::else_body, identity(type)}});
}

}  // namespace

Variables::Variables(Graph& graph) {
  std::vector<Node*> reads;
  std::map<std::string, Node*> assigns;
  for (Node& node : graph.nodes()) {
    if (node.is(ops::ReadValue)) reads.push_back(&node);
    if (!node.is(ops::Assign)) continue;
    const std::string& id = node[attr::variable_id];
    require(assigns.emplace(id, &node).second, "the variable '{}' is assigned twice", id);
  }
  for (Node* read : reads) {
    const std::string& id = (*read)[attr::variable_id];
    const auto assign = assigns.extract(id);
    require(!assign.empty(), "the variable '{}' must have one ReadValue and one Assign", id);
    ports_.push_back({id, read->output()->type()});
    graph.replace(read->output(), read_from_inputs(graph, read));
    graph.erase(read);

    Value* next = assign.mapped()->input(0);
    graph.add_result("", next);
    graph.replace(assign.mapped()->output(), next);
    graph.erase(assign.mapped());
  }
  if (!assigns.empty())
    fail("the variable '{}' is assigned but never read", assigns.begin()->first);
}

Tensors Variables::with_state(std::span<const Tensor> inputs, const State& state) const {
  Tensors all(inputs.begin(), inputs.end());
  for (const Port& variable : ports_) {
    const auto found = state.find(variable.name);
    all.push_back(found != state.end() ? found->second : zeros_of(variable.type));
    all.push_back(Tensor::of({}, std::vector{found != state.end()}));
  }
  return all;
}

void Variables::take_state(Tensors& outputs, State& state) const {
  for (auto variable = ports_.rbegin(); variable != ports_.rend(); ++variable) {
    state[variable->name] = std::move(outputs.back());
    outputs.pop_back();
  }
}

}  // namespace decant
