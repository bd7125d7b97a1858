#include "decant/ir/graph.h"

#include <algorithm>

#include "decant/ir/convert.h"
#include "decant/ir/ops/io.h"

namespace decant {
namespace {

ValueTypes infer_outputs(const OpDef& op, const Attributes& attrs, const Values& inputs) {
  std::vector<const ValueType*> types(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(inputs[i] != nullptr, "input {} of {} is missing", i, op.name);
    types[i] = &inputs[i]->type();
  }
  try {
    return infer(op, attrs, types);
  } catch (const Error& error) {
    Strings listed;
    for (const ValueType* type : types) {
      listed.push_back(to_string(*type));
    }
    throw OperandError(concat("{}({}): {}", op.name, join(listed), error.what()));
  }
}

}  // namespace

std::optional<Ints> Value::ints() const {
  if (!constant() || !is_integer(element())) return std::nullopt;
  return to_vector<int64_t>(constant()->load());
}

std::optional<double> Value::scalar() const {
  if (!constant() || constant()->size() != 1 || is_object(element())) return std::nullopt;
  return to_real(constant()->load());
}

std::string to_string(const Node& node) {
  if (node.name.empty()) return concat("an unnamed {} node", node.op().name);
  return concat("node '{}' ({})", node.name, node.op().name);
}

Graph Graph::clone() const {
  Graph copy;
  copy.name = name;
  copy.metadata = metadata;
  copy.source_files = source_files;
  std::vector<Node*> twins(id_limit());
  for (const Node& node : nodes_) {
    Values inputs;
    for (const Value* input : node.inputs()) {
      inputs.push_back(twins[input->producer()->id()]->output(input->index()));
    }
    Node* twin = twins[node.id()] = copy.add(node.op(), std::move(inputs), node.attrs());
    twin->name = node.name;
    twin->aliases = node.aliases;
    twin->metadata = node.metadata;
    for (const Value* output : node.outputs()) {
      twin->output(output->index())->names = output->names;
    }
  }
  const auto twin_of = [&](const Node* node) { return twins[node->id()]; };
  std::ranges::transform(parameters_, copy.parameters_.begin(), twin_of);
  std::ranges::transform(results_, copy.results_.begin(), twin_of);
  return copy;
}

Node* Graph::add(const OpDef& op, Values inputs, const Attributes& attrs, Node* before) {
  Attributes complete = complete_attributes(op, attrs);
  ValueTypes types = infer_outputs(op, complete, inputs);

  const auto position = nodes_.emplace(before ? before->position_ : nodes_.end());
  Node* node = &*position;
  node->op_ = &op;
  node->attrs_ = std::move(complete);
  node->id_ = next_id_++;
  node->position_ = position;
  node->inputs_ = std::move(inputs);
  node->use_slots_.resize(node->inputs_.size());
  for (size_t i = 0; i < node->inputs_.size(); ++i) {
    link(node, i, node->inputs_[i]);
  }
  node->storage_.resize(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    Value& output = node->storage_[i];
    output.producer_ = node;
    output.index_ = i;
    output.type_ = std::move(types[i]);
    node->outputs_.push_back(&output);
  }
  if (node->is(ops::Parameter)) parameters_.push_back(node);
  if (node->is(ops::Result)) results_.push_back(node);
  return node;
}

Value* Graph::add_parameter(std::string name, const ValueType& type) {
  Node* first = nodes_.empty() ? nullptr : &nodes_.front();
  Node* node = add(ops::Parameter, {}, parameter_attributes(type), first);
  node->output()->names = {name};
  node->name = std::move(name);
  return node->output();
}

Node* Graph::add_result(std::string name, Value* value) {
  Node* node = add(ops::Result, {value});
  node->name = std::move(name);
  return node;
}

void Graph::erase(Node* node) {
  for (const Value* output : node->outputs()) {
    require(output->uses().empty(), "{} cannot be removed while it is used", *node);
  }
  for (size_t i = 0; i < node->inputs_.size(); ++i) {
    unlink(node, i);
  }
  if (node->is(ops::Parameter)) std::erase(parameters_, node);
  if (node->is(ops::Result)) std::erase(results_, node);
  nodes_.erase(node->position_);
}

void Graph::set_input(Node* node, size_t input, Value* value) {
  unlink(node, input);
  link(node, input, value);
}

void Graph::replace(Value* from, Value* to) {
  if (from == to) return;
  while (!from->uses_.empty()) {
    const Use use = from->uses_.back();
    set_input(use.node, use.input, to);
  }
  // An input keeps its own name, which is not free to move to another tensor.
  if (from->producer()->is(ops::Parameter)) return;
  std::ranges::move(from->names, std::back_inserter(to->names));
  from->names.clear();
}

void Graph::set_attrs(Node* node, const Attributes& attrs) {
  node->attrs_ = complete_attributes(node->op(), attrs);
  infer_types(node);
}

void Graph::infer_types(Node* node) {
  ValueTypes types =
      with_context([&] { return infer_outputs(node->op(), node->attrs(), node->inputs()); },
                   "node '{}'", node->name);
  require(types.size() == node->outputs().size(), "{} would change its number of outputs", *node);
  for (size_t i = 0; i < types.size(); ++i) {
    node->storage_[i].type_ = std::move(types[i]);
  }
}

void Graph::infer_types() {
  for (Node& node : nodes_) {
    infer_types(&node);
  }
}

void Graph::link(Node* node, size_t input, Value* value) {
  node->inputs_[input] = value;
  node->use_slots_[input] = value->uses_.size();
  value->uses_.push_back({node, input});
}

void Graph::unlink(Node* node, size_t input) {
  std::vector<Use>& uses = node->inputs_[input]->uses_;
  const size_t slot = node->use_slots_[input];
  const Use moved = uses[slot] = uses.back();
  moved.node->use_slots_[moved.input] = slot;
  uses.pop_back();
}

}  // namespace decant
