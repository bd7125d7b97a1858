// Ops that combine or rank the elements along axes.

#include "decant/ir/ops/reduction.h"

#include <cmath>

#include "decant/frontends/onnx/importers.h"
#include "decant/ir/composites/flow.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"

namespace decant::onnx {
namespace {

using enum ElementType;

/// A Reduce node's data and axes.
struct Reduction {
  Expr x;
  Expr axes;
  Axes reduced;

  Expr apply(const OpDef& op, Expr data) const { return reduce(op, data, axes, reduced); }
};

Reduction read_reduction(NodeReader& node, int64_t axes_are_input_since) {
  const Expr x = node.input(0);
  Expr axes = node.ints_or_input("axes", 1, axes_are_input_since);
  if (!axes) axes = node.region().ints({});
  if (!node.flag("noop_with_empty_axes")) {
    const Expr count = product_of(shape_of(axes));
    if (count->scalar() == 0) axes = all_axes(x);
    if (!count->scalar()) {
      axes =
          concatenate({axes, slice(all_axes(x), 0, 0, cast(equal(count, 0), i64) * max_rank)}, 0);
    }
  }
  return {x, axes, node.flag("keepdims", true) ? Axes::keep : Axes::drop};
}

ImportFunction reduction(Expr (*formula)(const Reduction&)) {
  return [formula](NodeReader& node) { return formula(read_reduction(node, 18)); };
}

ImportFunction reduction(const OpDef& op, int64_t axes_are_input_since = 18) {
  return [&op, axes_are_input_since](NodeReader& node) {
    const Reduction over = read_reduction(node, axes_are_input_since);
    return over.apply(op, over.x);
  };
}

Expr largest(const Reduction& over) {
  return over.apply(over.x.type() == boolean ? ops::ReduceLogicalOr : ops::ReduceMax, over.x);
}

Expr smallest(const Reduction& over) {
  return over.apply(over.x.type() == boolean ? ops::ReduceLogicalAnd : ops::ReduceMin, over.x);
}

Expr sum_of_squares(const Reduction& over) {
  const Expr x = widened(over.x);
  return cast(over.apply(ops::ReduceSum, x * x), over.x.type());
}

Expr log_of_sum(const Reduction& over) { return log(over.apply(ops::ReduceSum, over.x)); }

Expr log_sum_exp(const Reduction& over) {
  const Expr x = is_float(over.x.type()) ? widened(over.x) : cast(over.x, f64);
  // Shifting by the peak avoids overflow, unless the peak is itself infinite.
  const auto shift = [&](Axes reduced) {
    const Expr peak = reduce(ops::ReduceMax, x, over.axes, reduced);
    return where(build(ops::IsFinite, {peak}), peak, 0);
  };
  const Expr total = over.apply(ops::ReduceSum, exp(x - shift(Axes::keep)));
  return cast(log(total) + shift(over.reduced), over.x.type());
}

Exprs top(Expr x, const Operand& k, int64_t axis, TopKMode mode) {
  return build_all(ops::TopK, {x, k},
                   {{attr::axis, axis},
                    {attr::top_k_mode, mode},
                    {attr::sort, TopKSort::value},
                    {attr::stable, true},
                    {attr::index_element_type, i64}});
}

Exprs top_k(NodeReader& node) {
  const Expr k =
      node.opset() >= 10 ? as_scalar(node.input(1)) : node.region().integer(node.count("k"));
  node.ignore("sorted");  // Sorted is one of the orders that `sorted = 0` allows.
  const TopKMode mode = node.flag("largest", true) ? TopKMode::max : TopKMode::min;
  return top(node.input(0), k, node.integer("axis", -1), mode);
}

ImportFunction position_of_extreme(TopKMode mode) {
  return [mode](NodeReader& node) {
    const Expr x = node.input(0);
    const int64_t axis = node.integer("axis", 0);
    const Expr index = node.flag("select_last_index")
                           ? size_of(x, axis) - 1 - top(flip(x, axis), 1, axis, mode)[1]
                           : top(x, 1, axis, mode)[1];
    return node.flag("keepdims", true) ? index : squeeze(index, {axis});
  };
}

Expr hardmax(Expr x, int64_t axis) {
  const Expr peak = squeeze(top(x, 1, axis, TopKMode::max)[1], {axis});
  const Expr on = x.region().scalar(1, x.type());
  const Expr off = x.region().scalar(0, x.type());
  return build(ops::OneHot, {peak, as_scalar(size_of(x, axis)), on, off}, {{attr::axis, axis}});
}

Expr flat_hardmax(NodeReader& node) {
  const Expr x = node.input(0);
  return reshape(hardmax(flatten(x, node.integer("axis", 1)), 1), {shape_of(x)});
}

Expr cumulative_sum(NodeReader& node) {
  return build(ops::CumSum, {node.input(0), as_scalar(node.input(1))},
               {{attr::exclusive, node.flag("exclusive")}, {attr::reverse, node.flag("reverse")}});
}

Expr cumulative_product(NodeReader& node) {
  const Expr x = node.input(0);
  const bool exclusive = node.flag("exclusive");
  const bool reverse = node.flag("reverse");

  // As [before, along, after], which works also for an axis that is known only at run time.
  const Expr axis = from_front(reshape(cast(node.input(1), i64), {1}), shape_of(shape_of(x)));
  const Expr before = product_of(slice(shape_of(x), 0, 0, axis));
  const Expr length = gather(shape_of(x), axis, 0);
  const Expr after = product_of(slice(shape_of(x), 0, axis + 1, to_end));
  const Expr factors = reshape(x, {before, length, after});

  const Expr ones = filled(node.region(), 1, x.type(), {before, after});
  const Expr products = repeat(node.region(), length, {ones}, [&](Expr step, const Exprs& so_far) {
    const Expr next = so_far[0] * gather(factors, reverse ? -1 - step : step, 1);
    return Exprs{next, exclusive ? so_far[0] : next};
  })[1];
  return reshape(move_axis(reverse ? flip(products, 0) : products, 0, 1), {shape_of(x)});
}

}  // namespace

Importers reduction_importers() {
  using Node = NodeReader&;
  return {
      {"ArgMax", 1, position_of_extreme(TopKMode::max)},
      {"ArgMin", 1, position_of_extreme(TopKMode::min)},
      {"CumProd", 26, cumulative_product},
      {"CumSum", 11, cumulative_sum},
      {"Hardmax", 1, flat_hardmax},
      {"Hardmax", 13, [](Node node) { return hardmax(node.input(0), node.integer("axis", -1)); }},
      {"ReduceL1", 1, reduction(ops::ReduceL1)},
      {"ReduceL2", 1, reduction(ops::ReduceL2)},
      {"ReduceLogSum", 1, reduction(log_of_sum)},
      {"ReduceLogSumExp", 1, reduction(log_sum_exp)},
      {"ReduceMax", 1, reduction(largest)},
      {"ReduceMean", 1, reduction(ops::ReduceMean)},
      {"ReduceMin", 1, reduction(smallest)},
      {"ReduceProd", 1, reduction(ops::ReduceProd)},
      {"ReduceSum", 1, reduction(ops::ReduceSum, 13)},
      {"ReduceSumSquare", 1, reduction(sum_of_squares)},
      {"TopK", 1, top_k},
  };
}

}  // namespace decant::onnx
