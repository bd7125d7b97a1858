#include "decant/frontends/onnx/cut.h"

#include <unordered_map>

#include "decant/ir/outline.h"

namespace decant::onnx {
namespace {

Outline outline_of(const GraphDef& source) {
  Outline outline{.keeps_port_order = true};  // As mo and ovc do.
  std::unordered_map<std::string_view, size_t> positions(source.nodes.size());
  const auto tensor = [&](std::string_view name) {
    if (name.empty()) return Outline::none;
    const auto [entry, is_new] = positions.try_emplace(name, outline.tensors.size());
    if (is_new) outline.tensors.push_back({std::string(name)});
    return entry->second;
  };
  for (const PortDef& input : source.inputs) {
    require(!input.name.empty(), "an input has no name");
    require(input.type.has_value(), "input '{}' has no element type", input.name);
    outline.inputs.push_back({tensor(input.name), *input.type});
  }
  for (const NodeDef& node : source.nodes) {
    Outline::Operation& operation =
        outline.nodes.emplace_back(Outline::Operation{node.name, node.op});
    for (const std::string_view name : names_read_by(node)) {
      operation.inputs.push_back(tensor(name));
    }
    for (const std::string& name : node.outputs) {
      operation.outputs.push_back(tensor(name));
    }
  }
  for (const std::string& name : source.outputs) {
    require(!name.empty(), "output {} has no value", outline.outputs.size());
    outline.outputs.push_back(tensor(name));
  }
  return outline;
}

}  // namespace

Values cut(GraphDef& source, const ReadOptions& options, Graph& graph) {
  const Outline outline = outline_of(source);
  const Part part(outline, options, graph);

  Values inputs;
  const auto add_input = [&](const std::string& name, Value* value) {
    source.inputs.push_back({name});
    inputs.push_back(value);
    std::erase_if(source.initializers, [&](const auto& entry) { return entry.first == name; });
  };
  source.inputs.clear();
  for (size_t tensor = 0; tensor < outline.tensors.size(); ++tensor) {
    if (Value* value = part.input_for(tensor)) add_input(outline.tensors[tensor][0], value);
  }

  std::vector<NodeDef> kept;
  for (size_t position = 0; position < source.nodes.size(); ++position) {
    if (!part.needs(position)) continue;
    NodeDef& node = kept.emplace_back(std::move(source.nodes[position]));
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Value* value = part.input_at(position, i);
      if (value) add_input(node.inputs[i] = value->producer()->name, value);
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (part.input_for(outline.nodes[position].outputs[i])) node.outputs[i] += " (cut off)";
    }
  }
  source.nodes = std::move(kept);

  source.outputs.clear();
  for (const Part::Output& output : part.outputs()) {
    source.outputs.push_back(outline.tensors[output.tensor][0]);
  }
  return inputs;
}

}  // namespace decant::onnx
