// Ops that IR v7 has no layer for, in terms of those that it has.

#include "decant/backends/openvino/legacy.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/reduction.h"
#include "decant/passes/lowering.h"
#include "decant/passes/optimize.h"
#include "decant/passes/patterns.h"

namespace decant::openvino {
namespace {

Expr hard_sigmoid(Expr x) { return clip(x + 3, 0.0, 6.0) * (1.0 / 6); }

Expr reduce_as_pool(const Node& node, const Exprs& in) {
  const Expr x = in[0];
  const std::optional<Ints> axes = sorted_axes(&node);
  if (!axes || axes->empty() || *axes != iota(axes->front(), axes->back() + 1)) return {};
  const Ints dims = x.shape().to_ints();
  const bool is_spatial = x.rank() == 4 && *axes == Ints{2, 3};
  const std::span all(dims);
  const int64_t count = element_count(all.subspan(axes->front(), axes->size()));
  const Expr image =
      is_spatial ? x : reshape(x, {1, element_count(all.first(axes->front())), count, -1});
  const Attributes window{{attr::kernel, is_spatial ? Ints{dims[2], dims[3]} : Ints{count, 1}}};
  const Expr pooled = build(node.is(ops::ReduceMax) ? ops::MaxPool : ops::AvgPool, {image}, window);
  return reshape(node.is(ops::ReduceSum) ? pooled * count : pooled,
                 {node.output()->shape().to_ints()});
}

Exprs split_by_slicing(const Node& node, const Exprs& in) {
  if (!in[1]->ints()) return {};
  const int64_t axis = in[1]->ints()->front();
  Exprs parts;
  int64_t begin = 0;
  for (const Value* part : node.outputs()) {
    const int64_t end = begin + part->shape()[axis].value();
    parts.push_back(slice(in[0], axis, std::exchange(begin, end), end));
  }
  return parts;
}

/// Serves the reversal of an image's channels.
Expr gather_by_slicing(const Node&, const Exprs& in) {
  const std::optional<Ints> places = in[1]->ints();
  if (!places || in[1].rank() != 1 || places->size() > 4 || !in[2]->ints()) return {};
  const int64_t axis = in[2]->ints()->front();
  Exprs parts;
  for (const int64_t place : *places) {
    parts.push_back(slice(in[0], axis, place, place == -1 ? to_end : place + 1));
  }
  return concatenate(parts, axis);
}

/// FullyConnected takes a matrix.
Expr product_of_matrices(const Node& node, const Exprs& in) {
  if (!in[1]->constant() || in[1].rank() != 2 || in[0].rank() == 2 || node[attr::transpose_a])
    return {};
  const Expr rows = reshape(in[0], {-1, size_of(in[0], -1)});
  return reshape(build(ops::MatMul, {rows, in[1]}, node.attrs()),
                 {node.output()->shape().to_ints()});
}

}  // namespace

std::vector<Rule> v7_spelling_rules() {
  using In = const Exprs&;
  std::vector<Rule> rules = simplifying_rules();
  rules.insert(
      rules.end(),
      {constant_folding({}),
       // Blobs are stored in the precision of the network.
       widening_rule([](ElementType type) { return type == ElementType::f32; }),
       lowering(ops::Swish,
                [](const Node&, In in) { return in[0] * build(ops::Sigmoid, {in[0]}); }),
       lowering(ops::HSigmoid, [](const Node&, In in) { return hard_sigmoid(in[0]); }),
       lowering(ops::HSwish, [](const Node&, In in) { return in[0] * hard_sigmoid(in[0]); }),
       lowering(ops::Negative, [](const Node&, In in) { return in[0] * -1; }),
       lowering(ops::Sqrt, [](const Node&, In in) { return binary(ops::Power, in[0], 0.5); }),
       lowering(ops::ReduceMean, reduce_as_pool), lowering(ops::ReduceMax, reduce_as_pool),
       lowering(ops::ReduceSum, reduce_as_pool), lowering(ops::VariadicSplit, split_by_slicing),
       lowering(ops::Gather, gather_by_slicing), lowering(ops::MatMul, product_of_matrices)});
  return rules;
}

}  // namespace decant::openvino
