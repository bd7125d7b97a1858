#include "decant/backends/gpu/partition.h"

#include <algorithm>
#include <unordered_map>

#include "decant/backends/gpu/kernels.h"
#include "decant/ir/builder.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/shapes.h"

namespace decant::gpu {
namespace {

/// A larger constant is weights, which the host should not compute with for every new shape.
constexpr int64_t largest_host_constant = 1 << 16;

bool is_boundary(const Node& node) {
  return node.is(ops::Const) || node.is(ops::Parameter) || node.is(ops::Result);
}

bool is_shape_arithmetic(const Node& node, const ValueSet& known) {
  const auto is_plain = [](const Value* value) { return !is_object(value->element()); };
  if (node.outputs().empty() || !std::ranges::all_of(node.outputs(), is_plain)) return false;
  if (node.is(ops::Const)) return node.output()->constant()->size() <= largest_host_constant;
  if (node.is(ops::ShapeOf)) return is_plain(node.input(0));
  return !node.is(ops::Parameter) && !node.op().traits.impure && !has_body(node.attrs()) &&
         std::ranges::all_of(node.inputs(),
                             [&](const Value* input) { return known.contains(input); });
}

bool suits_gpu(const Node& node, const ValueSet& known, uint64_t largest_tensor) {
  const Kernel* kernel = node.outputs().empty() ? nullptr : find_kernel(node);
  for (size_t i = 0; kernel && i < node.inputs().size(); ++i) {
    const Constant* weights = node.input(i)->constant();
    if (i >= kernel->first_argument && !known.contains(node.input(i))) return false;
    if (weights && weights->size() * element_size(stored_type(weights->type())) > largest_tensor)
      return false;
  }
  return kernel != nullptr;
}

void find_ports(Segment& segment) {
  const std::unordered_set<const Node*> own(segment.nodes.begin(), segment.nodes.end());
  ValueSet listed;
  for (const Node* node : segment.nodes) {
    for (const Value* input : node->inputs()) {
      const bool comes_in = !own.contains(input->producer()) && !input->producer()->is(ops::Const);
      if (comes_in && listed.insert(input).second) segment.inputs.push_back(input);
    }
    std::ranges::copy_if(
        node->outputs(), std::back_inserter(segment.outputs), [&](const Value* output) {
          return std::ranges::any_of(output->uses(),
                                     [&](const Use& use) { return !own.contains(use.node); });
        });
  }
}

}  // namespace

std::vector<Segment> partition(const Graph& graph, uint64_t largest_tensor) {
  const auto known = std::make_shared<ValueSet>();
  std::vector<Segment> segments;
  for (const Node& node : graph.nodes()) {
    const bool is_known = is_shape_arithmetic(node, *known);
    if (is_known) known->insert(node.outputs().begin(), node.outputs().end());
    if (is_boundary(node)) continue;
    const bool is_on_gpu = is_known ? segments.empty() || segments.back().is_on_gpu
                                    : suits_gpu(node, *known, largest_tensor);
    if (segments.empty() || segments.back().is_on_gpu != is_on_gpu) {
      segments.push_back({.is_on_gpu = is_on_gpu, .shape_arithmetic = known});
    }
    segments.back().nodes.push_back(&node);
  }
  std::ranges::for_each(segments, find_ports);
  return segments;
}

Graph Segment::as_graph() const {
  Graph graph;
  Builder builder(graph);
  std::unordered_map<const Value*, Value*> copies;
  for (const Value* input : inputs) {
    copies[input] = graph.add_parameter(concat("input {}", copies.size()),
                                        input->type().with_shape(input->shape()));
  }
  for (const Node* node : nodes) {
    builder.name = node->name;
    Values operands;
    for (const Value* input : node->inputs()) {
      if (!copies.contains(input)) copies[input] = builder.constant(*input->constant());
      operands.push_back(copies[input]);
    }
    const Node* copy = builder.node(node->op(), operands, node->attrs());
    for (const Value* output : node->outputs()) {
      copies[output] = copy->output(output->index());
    }
  }
  for (const Value* output : outputs) {
    graph.add_result(concat("output {}", graph.results().size()), copies.at(output));
  }
  return graph;
}

}  // namespace decant::gpu
