// Ops that read or write elements by index.

#include "decant/ir/ops/indexing.h"

#include "decant/frontends/onnx/importers.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/special.h"

namespace decant::onnx {
namespace {

using enum ElementType;

ScatterReduction scatter_reduction(NodeReader& node) {
  return node.choice<ScatterReduction>("reduction", {"none", "add", "mul", "min", "max"});
}

Expr gather_elements(NodeReader& node) {
  return build(ops::GatherElements, {node.input(0), node.input(1)},
               {{attr::axis, node.integer("axis", 0)}});
}

Expr gather_nd(NodeReader& node) {
  return build(ops::GatherND, {node.input(0), node.input(1)},
               {{attr::batch_dims, node.integer("batch_dims", 0)}});
}

Expr scatter_elements(NodeReader& node) {
  return build(ops::ScatterElementsUpdate,
               {node.input(0), node.input(1), node.input(2), node.integer("axis", 0)},
               {{attr::reduction, scatter_reduction(node)}});
}

Expr scatter_nd(NodeReader& node) {
  return build(ops::ScatterNDUpdate, {node.input(0), node.input(1), node.input(2)},
               {{attr::reduction, scatter_reduction(node)}});
}

Expr tensor_scatter(NodeReader& node) {
  const Expr cache = node.input(0);
  const Expr update = node.input(1);
  const int64_t axis = node.integer("axis", -2);
  Expr targets = positions(update, axis);
  if (const Expr starts = node.optional_input(2)) {
    targets = targets + along_axis(starts, 0, update.rank());
  }
  if (node.choice("mode", {"linear", "circular"}) == "circular") {
    targets = targets % size_of(cache, axis);
  }
  return build(ops::ScatterElementsUpdate,
               {cache, expand(targets, {shape_of(update)}), update, axis});
}

Expr one_hot(NodeReader& node) {
  const Expr depth = as_scalar(cast(node.input(1), i64));
  const Expr values = node.input(2);
  Expr indices = cast(node.input(0), i64);
  if (node.opset() >= 11) indices = from_front(indices, depth);
  return build(ops::OneHot, {indices, depth, gather(values, 1, 0), gather(values, 0, 0)},
               {{attr::axis, node.integer("axis", -1)}});
}

Expr non_zero(NodeReader& node) {
  const Expr coordinates = build(ops::NonZero, {node.input(0)});
  return node.input(0).shape() == Shape() ? slice(coordinates, 0, 0, 0) : coordinates;
}

Expr compress(NodeReader& node) {
  const Expr x = node.input(0);
  const Expr kept = squeeze(build(ops::NonZero, {with_rank(node.input(1), 1)}), {0});
  const int64_t* axis = node.find<int64_t>("axis");
  return axis ? gather(x, kept, *axis) : gather(reshape(x, {-1}), kept, 0);
}

Exprs unique(NodeReader& node) {
  Operands operands{node.input(0)};
  if (const int64_t* axis = node.find<int64_t>("axis")) operands.emplace_back(*axis);
  return build_all(ops::Unique, operands, {{attr::sorted, node.flag("sorted", true)}});
}

Expr array_feature_extractor(NodeReader& node) {
  const Expr x = node.input(0);
  return gather(x.rank() == 1 ? unsqueeze(x, {0}) : x, reshape(node.input(1), {-1}), -1);
}

}  // namespace

Importers indexing_importers() {
  using Node = NodeReader&;
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", 1, array_feature_extractor},
      {"Compress", 9, compress},
      {"Gather", 1,
       [](Node node) { return gather(node.input(0), node.input(1), node.integer("axis", 0)); }},
      {"GatherElements", 11, gather_elements},
      {"GatherND", 11, gather_nd},
      {"NonZero", 9, non_zero},
      {"OneHot", 9, one_hot},
      {"Scatter", 9, scatter_elements},
      {"ScatterElements", 11, scatter_elements},
      {"ScatterND", 11, scatter_nd},
      {"TensorScatter", 24, tensor_scatter},
      {"Unique", 11, unique},
  };
}

}  // namespace decant::onnx
