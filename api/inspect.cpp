#include "decant/api/inspect.h"

#include <algorithm>

#include "decant/ir/ops/control_flow.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/recurrent.h"
#include "decant/ir/ops/sampling.h"
#include "decant/passes/reorder.h"

namespace decant {
namespace {

/// The product of the sizes from one axis on.
Dim elements(const Value* x, int64_t first_axis = 0) {
  if (!x->shape().has_rank()) return Dim::unknown();
  return product(std::span(x->shape().dims()).subspan(first_axis));
}

Dim size(const Value* x, int64_t axis) {
  return x->shape().has_rank() ? x->shape()[std::max(axis, -x->rank())] : Dim::unknown();
}

Dim multiply_adds(const Graph& graph);

Dim multiply_adds(const Node& node) {
  const Values& in = node.inputs();
  if (node.is(ops::Convolution)) return elements(node.output()) * elements(in[1], 1);
  if (node.is(ops::GroupConvolution)) return elements(node.output()) * elements(in[1], 2);
  if (node.is(ops::DeformableConvolution)) return elements(node.output()) * elements(in[2], 1);
  if (node.is(ops::ConvolutionBackpropData)) return elements(in[0]) * elements(in[1], 1);
  if (node.is(ops::GroupConvolutionBackpropData)) return elements(in[0]) * elements(in[1], 2);
  if (node.is(ops::MatMul)) {
    return elements(node.output()) * size(in[1], node[attr::transpose_b] ? -1 : -2);
  }
  if (node.is(ops::ScaledDotProductAttention)) {
    return (elements(in[0]) + elements(node.output())) * size(in[1], -2);
  }
  if (node.attrs().has(attr::direction)) {
    const Dim weights = elements(in[in.size() - 3]) + elements(in[in.size() - 2]);
    return size(in[0], 0) * size(in[0], 1) * weights;
  }
  if (node.is(ops::If)) {
    return max(multiply_adds(*node[attr::then_body]), multiply_adds(*node[attr::else_body]));
  }
  if (!node.is(ops::Loop)) return 0;
  const std::optional<Dims>& trips = in[0]->type().values;
  const bool is_counted = trips && trips->size() == 1 && trips->front().bounds().min >= 0;
  return multiply_adds(*node[attr::body]) * (is_counted ? trips->front() : Dim::unknown());
}

Dim multiply_adds(const Graph& graph) {
  Dim total = 0;
  for (const Node& node : graph.nodes()) {
    total = total + multiply_adds(node);
  }
  return total;
}

void count_nodes(const Graph& graph, Summary& summary) {
  for (const Node& node : graph.nodes()) {
    for (const Attribute& attribute : node.attrs()) {
      if (const Body* body = std::get_if<Body>(&attribute.value)) count_nodes(**body, summary);
    }
    if (!node.is(ops::Const)) {
      if (!node.is(ops::Parameter) && !node.is(ops::Result))
        ++summary.ops[std::string(node.op().name)];
      continue;
    }
    const Constant& constant = node[attr::value];
    if (!is_float(constant.type()) && bit_width(constant.type()) > 16) continue;
    summary.parameters += constant.size();
    summary.parameter_bytes += constant.byte_size();
  }
}

void describe_source(const Outline& outline, Summary& summary) {
  for (const Outline::Operation& node : outline.nodes) {
    if (!node.type.empty()) ++summary.source_ops[node.type];
  }
  for (const Outline::Input& input : outline.inputs) {
    summary.inputs.push_back({outline.tensors[input.tensor][0], input.type, {}, input.layout});
  }
  for (const size_t output : outline.outputs) {
    summary.outputs.push_back({outline.tensors[output][0]});
  }
}

/// A DOT string that shows the lines as they are. Graphviz also reads HTML entities in one.
std::string dot_label(const Strings& lines) {
  std::string label = "\"";
  for (const std::string& line : lines) {
    for (const char letter : line) {
      if (letter == '"' || letter == '\\') label += '\\';
      label += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
      if (letter == '&') label += "amp;";
    }
    label += "\\n";
  }
  return label + '"';
}

}  // namespace

Summary inspect(const std::string& path, const ConvertOptions& options) {
  Summary summary;
  ConvertOptions observed = options;
  observed.observe = [&](const Outline& outline) {
    if (summary.outputs.empty()) describe_source(outline, summary);
  };
  try {
    summary.model = convert_model(path, observed);
  } catch (const UnsupportedOps& refusal) {
    summary.unsupported = refusal.gaps();
    return summary;
  }
  const Model& model = *summary.model;
  summary.inputs = model.inputs();
  summary.outputs = model.outputs();
  count_nodes(model.graph(), summary);
  summary.flops = multiply_adds(model.graph()) * 2;
  return summary;
}

std::string to_dot(const Graph& graph) {
  std::string text =
      "digraph {\n"
      "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\", fontsize=10];\n"
      "  edge [fontname=\"sans-serif\", fontsize=9];\n";
  for (const Node& node : graph.nodes()) {
    if (!node.outputs().empty() && is_stored(node.output())) continue;
    Strings lines{std::string(node.op().name), node.name};
    for (const Value* input : node.inputs()) {
      if (is_stored(input)) {
        lines.push_back(to_string(input->type()));
        continue;
      }
      text += concat("  n{} -> n{} [label={}];\n", input->producer()->id(), node.id(),
                     dot_label({" " + to_string(input->type())}));
    }
    const bool is_port = node.is(ops::Parameter) || node.is(ops::Result);
    const bool is_heavy = multiply_adds(node) != 0;
    const char* color = is_heavy ? "#cfe2f3" : "#f3f3f3";
    text += concat("  n{} [label={}, fillcolor=\"{}\"];\n", node.id(), dot_label(lines),
                   is_port ? "#d9ead3" : color);
  }
  return text + "}\n";
}

}  // namespace decant
