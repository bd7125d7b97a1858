// Shapes that OpenVINO's CPU device mishandles. Above all it needs the rank of every tensor before
// it runs, and infers fewer than we do.

#include "decant/backends/openvino/lowering.h"
#include "decant/ir/ops/control_flow.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/shapes.h"

namespace decant::openvino {
namespace {

using enum ElementType;

bool has_unknown_axes(const Node& node) {
  return !node.input(1)->constant() && node.output()->shape().has_rank();
}

/// Keeps the axes, and then drops them by a Reshape whose target has a known length.
Expr reduce_unknown_axes(const Node& node, const Exprs& inputs) {
  const Expr x = inputs[0];
  if (inputs[1].shape() == Shape{0})
    return node.is(ops::ReduceL1) || node.is(ops::ReduceL2) ? abs(x) : x;
  if (!has_unknown_axes(node) || node[attr::keep_dims]) return {};
  const Expr kept = reduce(node.op(), x, inputs[1], Axes::keep);
  const int64_t rank = node.output()->rank();
  if (rank == 0) return as_scalar(kept);
  const Expr precedence = cast(is_listed(inputs[1], x.rank()), i64) * x.rank() + iota(0, x.rank());
  const Exprs remaining = build_all(ops::TopK, {precedence, rank},
                                    {{attr::axis, 0}, {attr::top_k_mode, TopKMode::min}});
  return reshape(kept, {gather(shape_of(x), remaining[1], 0)});
}

/// The logical reductions take only constant axes.
Expr reduce_truths_as_numbers(const Node& node, const Exprs& inputs) {
  if (!has_unknown_axes(node)) return {};
  const Expr numbers = cast(node.is(ops::ReduceLogicalOr) ? inputs[0] : ~inputs[0], f32);
  const Expr counts = build(ops::ReduceSum, {numbers, inputs[1]}, node.attrs());
  return node.is(ops::ReduceLogicalOr) ? counts > 0 : equal(counts, 0);
}

/// Its Tile misplaces elements when the repeats are known only at run time.
Expr tile_by_gathering(const Node& node, const Exprs& inputs) {
  if (inputs[1]->type().values || !has_unknown_axes(node)) return {};
  const int64_t rank = node.output()->rank();
  Expr x = unsqueeze(inputs[0], iota(0, rank - inputs[0].rank()));
  for (int64_t back = 1; back <= fixed_size(inputs[1], 0, "the number of repeats"); ++back) {
    const Expr size = size_of(x, -back);
    const Expr repeats = cast(gather(inputs[1], Ints{-back}, 0), i64);
    x = gather(x, reshape(expand(arange(size), {repeats, size}), {repeats * size}), -back);
  }
  return x;
}

/// It crashes on a product that is reshaped to a scalar, but not on one that is squeezed.
Expr squeeze_to_scalar(const Node& node, const Exprs& inputs) {
  const Expr x = inputs[0];
  if (!x->producer()->is(ops::MatMul) || node.output()->shape() != Shape()) return {};
  return squeeze(x, iota(0, x.rank()));
}

/// IR joins a loop's scans along an axis that they already have.
Exprs give_scans_an_axis(const Node& node, const Exprs& inputs) {
  if (!node[attr::stacks]) return {};
  Graph body = node[attr::body]->clone();
  for (Node* scan : std::span(body.results()).subspan(1 + node[attr::carried])) {
    body.set_input(scan, 0, Builder(body, scan).unsqueeze(scan->input(0), {0}));
  }
  Attributes attrs = node.attrs();
  attrs.set({attr::body, std::make_shared<const Graph>(std::move(body))})
      .set({attr::stacks, false});
  return build_all(ops::Loop, Operands(inputs.begin(), inputs.end()), attrs);
}

}  // namespace

std::vector<Rule> shape_lowering_rules() {
  std::vector<Rule> rules{
      lowering(ops::ReduceLogicalAnd, reduce_truths_as_numbers),
      lowering(ops::ReduceLogicalOr, reduce_truths_as_numbers),
      lowering(ops::Reshape, squeeze_to_scalar),
      lowering(ops::Tile, tile_by_gathering),
      lowering(ops::Loop, give_scans_an_axis),
  };
  for (const OpDef* op : {&ops::ReduceSum, &ops::ReduceMean, &ops::ReduceProd, &ops::ReduceMax,
                          &ops::ReduceMin, &ops::ReduceL1, &ops::ReduceL2}) {
    rules.push_back(lowering(*op, reduce_unknown_axes));
  }
  return rules;
}

}  // namespace decant::openvino
