#include "decant/backends/cpu/lowering/half_precision.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/recurrent.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/shapes.h"
#include "decant/passes/rewrite.h"

namespace decant::cpu {
namespace {

bool is_half(const Value* value) {
  return value->element() == ElementType::f16 || value->element() == ElementType::bf16;
}

bool is_any_of(const Node& node, std::initializer_list<const OpDef*> candidates) {
  return std::ranges::find(candidates, &node.op()) != candidates.end();
}

// Whether a node's result moves only a little when its inputs do.
bool is_smooth(const Node& node) {
  using namespace ops;
  if (node.op().traits.elementwise) {
    return !is_any_of(node, {&Convert, &Floor, &Ceiling, &Round, &Sign, &Mod, &FloorMod});
  }
  if (node.is(MaxPool)) return node.output(1)->uses().empty();
  return is_any_of(
      node, {&MatMul, &ScaledDotProductAttention, &Convolution, &GroupConvolution,
             &ConvolutionBackpropData, &GroupConvolutionBackpropData, &MVN, &BatchNormInference,
             &Softmax, &AvgPool, &Interpolate, &ReduceSum, &ReduceMean, &ReduceMax, &ReduceMin,
             &RNNSequence, &GRUSequence, &LSTMSequence});
}

class Widener {
 public:
  explicit Widener(Graph& graph) : graph_(graph) {}

  void visit(Node& node) {
    if (node.inputs().empty() || node.outputs().empty()) return;
    Builder builder(graph_, &node);
    builder.name = node.name;
    Value* first = node.input(0);
    const bool is_wide = wide_.contains(first);
    const Traits& traits = node.op().traits;
    if (node.is(ops::Convert)) {
      if (first->element() == ElementType::f32 && is_half(node.output()))
        wide_[node.output()] = first;
      if (computed_.contains(first) && node.output()->element() == ElementType::f32) {
        graph_.replace(node.output(), wide_[first]);
      }
    } else if (node.is(ops::ShapeOf)) {
      if (is_wide) graph_.set_input(&node, 0, wide_[first]);
    } else if (is_half(node.output()) && is_smooth(node)) {
      restate(builder, node);
    } else if (traits.reshapes || traits.moves_data) {
      const auto is_computed = [&](const Value* input) { return computed_.contains(input); };
      if (std::ranges::any_of(node.inputs(), is_computed)) restate(builder, node);
    }
  }

 private:
  void restate(Builder& builder, const Node& node) {
    Values inputs = node.inputs();
    for (Value*& input : inputs) {
      if (!is_half(input)) continue;
      Value*& wide = wide_[input];
      if (!wide) wide = builder.convert(input, ElementType::f32);
      input = wide;
    }
    const Node* restated = builder.node(node.op(), inputs, node.attrs());
    for (Value* output : node.outputs()) {
      Value* wide = restated->output(output->index());
      Value* rounded = builder.convert(wide, output->element());
      graph_.replace(output, rounded);
      if (rounded == wide) continue;
      wide_[rounded] = wide;
      computed_.insert(rounded);
    }
  }

  Graph& graph_;
  std::unordered_map<const Value*, Value*> wide_;
  std::unordered_set<const Value*> computed_;  // in f32, as opposed to given or converted
};

}  // namespace

void widen_half_precision(Graph& graph) {
  change_bodies(graph, widen_half_precision);
  const auto gives_half = [](const Node& node) {
    return !node.inputs().empty() && std::ranges::any_of(node.outputs(), is_half);
  };
  if (std::ranges::none_of(graph.nodes(), gives_half)) return;
  Widener widener(graph);
  for (Node& node : graph.nodes()) {
    widener.visit(node);
  }
  remove_dead_nodes(graph);
}

}  // namespace decant::cpu
