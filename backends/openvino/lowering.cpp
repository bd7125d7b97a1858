#include "decant/backends/openvino/lowering.h"

#include <algorithm>
#include <unordered_set>

#include "decant/ir/extension.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/shapes.h"
#include "decant/passes/optimize.h"

namespace decant::openvino {
namespace {

bool is_port(const Node* node) { return node->is(ops::Parameter) || node->is(ops::Result); }

/// Names belong to tensors in IR, so each port needs a tensor of its own.
void separate_ports(Graph& graph) {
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
    const Attributes same_type{{attr::destination_type, value->element()}};
    graph.set_input(result, 0,
                    is_object(value->element()) ? builder.reshape(value, builder.shape_of(value))
                                                : builder.op(ops::Convert, {value}, same_type));
  }
}

void require_expressible(const Node& node) {
  require(node.op().opset > 0 || is_extension(node.op()),
          "OpenVINO has no op that does this; run the source model instead");
  for (const Value* output : node.outputs()) {
    require(has_element_type(output->element()), "IR has no type for its output, {}",
            output->type());
  }
  const auto is_text = [](const Value* input) { return input->element() == ElementType::string; };
  require(is_port(&node) || node.is(ops::ShapeOf) || std::ranges::none_of(node.inputs(), is_text),
          "OpenVINO has this op for numbers, but not for strings");
}

void apply_rules(Graph& graph, const std::vector<Rule>& rules) {
  change_bodies(graph, [&](Graph& body) { apply_rules(body, rules); });
  rewrite(graph, rules);
  for (const Node& node : graph.nodes()) {
    with_context([&] { require_expressible(node); }, "{}", node);
  }
}

}  // namespace

bool has_element_type(ElementType type) {
  using enum ElementType;
  return type != i2 && type != f8e4m3fnuz && type != f8e5m2fnuz && type <= string;
}

int opset_for(const Node& node) {
  int opset = node.op().opset;
  for (const AttrSpec& spec : node.op().backend_attrs) {
    if (spec.first_opset <= opset || spec.first_opset == AttrSpec::never) continue;
    if (!spec.is_default(node.attrs().at(spec.name))) opset = spec.first_opset;
  }
  return opset;
}

void fix_shapes(Graph& graph, int ir_version) {
  for (const Node* parameter : graph.parameters()) {
    require(parameter->output()->shape().is_static(),
            "IR v{} needs fixed shapes, but the input '{}' is {}; give its shape with --input",
            ir_version, parameter->name, parameter->output()->type());
  }
  optimize(graph);
}

void name_layers_after_outputs(Graph& graph, bool (*needs_own_layer)(const Value*),
                               Value* (*copy)(Builder&, Value*)) {
  std::unordered_set<std::string> names;
  for (const Node* result : graph.results()) {
    names.insert(result->name);
  }
  for (Node& node : graph.nodes()) {
    if (node.is(ops::Parameter)) {
      require(!names.contains(node.name), "an input and an output are both named '{}'", node.name);
    } else if (!node.is(ops::Result) && names.contains(node.name)) {
      node.name += "/inner";
    }
  }
  for (Node* result : graph.results()) {
    Builder builder(graph, result);
    Value* value = result->input(0);
    if (is_port(value->producer()) || value->producer()->outputs().size() > 1 ||
        names.contains(value->producer()->name) || needs_own_layer(value)) {
      graph.set_input(result, 0, copy(builder, value));
    }
    result->input(0)->producer()->name = result->name;
  }
}

void lower(Graph& graph) {
  std::vector<Rule> rules;
  for (const auto family :
       {arithmetic_lowering_rules, shape_lowering_rules, window_lowering_rules}) {
    std::ranges::move(family(), std::back_inserter(rules));
  }
  apply_rules(graph, rules);
  separate_ports(graph);
}

}  // namespace decant::openvino
