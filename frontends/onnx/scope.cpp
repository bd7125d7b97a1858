#include "decant/frontends/onnx/scope.h"

#include <algorithm>

#include "decant/frontends/onnx/importers.h"
#include "decant/ir/extension.h"
#include "decant/ir/ops/io.h"

namespace decant::onnx {
namespace {

const AttributeValue* find_attribute(const AttributeDefs& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &AttributeDef::name);
  return found == attributes.end() ? nullptr : &found->value;
}

}  // namespace

int64_t opset_of(const NodeDef& node, const ModelDef& model, const FunctionDef* function) {
  const bool has_own = function && function->opsets.contains(node.domain);
  const Opsets& opsets = has_own ? function->opsets : model.opsets;
  const auto found = opsets.find(node.domain);
  return found == opsets.end() ? 0 : found->second;
}

Scope::Scope(const ModelDef& model, Region& region) : Scope(model, region, nullptr, nullptr) {}

Scope::Scope(const ModelDef& model, Region& region, Scope* outer, const Call* call)
    : model_(model),
      region_(region),
      outer_(outer),
      call_(call),
      is_rehearsal_(outer && outer->is_rehearsal_) {}

Exprs Scope::import(const GraphDef& graph, const Exprs& inputs) {
  require(inputs.size() == graph.inputs.size(), "'{}' takes {} inputs, but is given {}", graph.name,
          graph.inputs.size(), inputs.size());
  bindings_.reserve(graph.nodes.size() + graph.initializers.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    bind(graph.inputs[i].name, {inputs[i]});
  }
  for (const auto& [name, constant] : graph.initializers) {
    bind(name, {.initializer = &constant});
  }
  import_nodes(graph.nodes);

  Exprs outputs;
  for (const std::string& name : graph.outputs) {
    outputs.push_back(find(name));
    require(static_cast<bool>(outputs.back()), "output {} has no value", outputs.size() - 1);
  }
  return outputs;
}

Exprs Scope::import_nested(const GraphDef& graph, const Exprs& inputs, Region& region) {
  return Scope(model_, region, this, call_).import(graph, inputs);
}

void Scope::rehearse_rest(const Exprs& outputs, Region& scratch) {
  if (is_rehearsal_) return;
  Scope rehearsal(model_, scratch, this, call_);
  rehearsal.is_rehearsal_ = true;
  rehearsal.bind_outputs(pending_.front(), outputs);
  rehearsal.import_nodes(pending_.subspan(1));
}

Expr Scope::find(std::string_view name) {
  if (name.empty()) return {};
  const auto found = bindings_.find(name);
  if (found == bindings_.end()) {
    require(outer_ != nullptr, "no input, initializer or node provides '{}'", name);
    const Expr outer = outer_->find(name);
    return outer ? region_.adopt(outer) : outer;
  }
  Binding& binding = found->second;
  if (binding.initializer && !binding.value) {
    binding.value = region_.constant(*binding.initializer);
    binding.value->producer()->name = name;
    if (keeps_names()) binding.value->names.emplace_back(name);
  }
  return binding.value;
}

const AttributeValue* Scope::resolve(const AttributeValue& value) const {
  const auto* reference = std::get_if<AttributeReference>(&value);
  if (!reference || !call_) return &value;
  const AttributeValue* given = find_attribute(call_->node.attributes, reference->name);
  if (given) given = call_->caller.resolve(*given);
  return given ? given : find_attribute(call_->function.defaults, reference->name);
}

void Scope::bind(const std::string& name, Binding binding) {
  require(bindings_.emplace(name, binding).second,
          "two values are named '{}'; each needs a name of its own", name);
}

void Scope::import_nodes(std::span<const NodeDef> nodes) {
  const std::string outer_name = region_.builder().name;
  for (pending_ = nodes; !pending_.empty(); pending_ = pending_.subspan(1)) {
    const NodeDef& node = pending_.front();
    region_.builder().name = call_ ? concat("{}/{}", outer_name, node.name) : node.name;
    with_context([&] { bind_outputs(node, outputs_of(node)); }, "node '{}' ({})", node.name,
                 node.op);
  }
  region_.builder().name = outer_name;
}

void Scope::bind_outputs(const NodeDef& node, const Exprs& outputs) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const std::string& name = node.outputs[i];
    if (name.empty()) continue;
    require(i < outputs.size() && outputs[i], "output {} ('{}') is not supported for this op", i,
            name);
    bind(name, {outputs[i]});
    // An Identity leaves no node, and its output is no further name for an input.
    if (keeps_names() && !outputs[i]->producer()->is(ops::Parameter)) {
      outputs[i]->names.push_back(name);
    }
  }
}

Exprs Scope::outputs_of(const NodeDef& node) {
  const int64_t opset = opset_of(node, model_, call_ ? &call_->function : nullptr);
  const auto function = model_.functions.find(node.op);
  if (function != model_.functions.end()) return inline_function(node, function->second);

  NodeReader reader(node, opset, *this);
  const Importer* importer = find_importer(node.op, opset);
  Exprs outputs =
      importer ? importer->import(reader) : import_extension(reader, *find_extension(node.op));
  reader.require_all_read();
  return outputs;
}

Exprs Scope::inline_function(const NodeDef& node, const FunctionDef& function) {
  Exprs arguments(std::max(node.inputs.size(), function.body.inputs.size()));
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    arguments[i] = find(node.inputs[i]);
  }
  const Call call{node, function, *this};
  return Scope(model_, region_, nullptr, &call).import(function.body, arguments);
}

}  // namespace decant::onnx
