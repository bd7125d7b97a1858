// Gathers, scatters and searches.

#include "decant/ir/ops/indexing.h"

#include "decant/frontends/tensorflow/importers.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/special.h"

namespace decant::tensorflow {
namespace {

using enum ElementType;
using Reduction = ScatterReduction;

Expr gather_slices(Operation& op) {
  int64_t batch_dims = op.integer("batch_dims", 0);
  if (batch_dims < 0) batch_dims += op.input(1).rank();
  const int64_t axis = op.inputs.size() > 2 ? op.constant_int(2) : batch_dims;
  return build(ops::Gather, {op.input(0), op.input(1), axis}, {{attr::batch_dims, batch_dims}});
}

/// An index that is out of range is an error here, as it is by default in TensorFlow.
Expr coordinates(Operation& op, size_t input) {
  op.choice("bad_indices_policy", "DEFAULT ERROR");
  return op.input(input);
}

Expr scatter(Expr data, Expr places, Expr updates, Reduction reduction) {
  return build(ops::ScatterNDUpdate, {data, places, updates}, {{attr::reduction, reduction}});
}

ImportFunction scatter_into(Reduction reduction) {
  return [reduction](Operation& op) {
    return scatter(op.input(0), coordinates(op, 1), op.input(2), reduction);
  };
}

Expr scatter_into_zeros(Operation& op) {
  const Expr zeros = filled(op.region, 0, op.input(1).type(), {op.input(2)});
  return scatter(zeros, coordinates(op, 0), op.input(1), Reduction::sum);
}

Expr sparse_to_dense(Operation& op) {
  const Expr sizes = op.input(1);
  const Expr places = reshape(op.input(0), {-1, size_of(sizes, 0)});
  return scatter(expand(op.input(3), {sizes}), places, expand(op.input(2), {size_of(places, 0)}),
                 Reduction::none);
}

/// Without a count, the last id is the largest. Rows with a negative id go to a spare segment.
ImportFunction segments(Reduction reduction) {
  return [reduction](Operation& op) {
    const Expr rows = op.input(0);
    const Expr ids = op.indices(1);
    const Expr count = op.inputs.size() > 2 ? op.indices(2) : slice(ids, 0, -1, to_end) + 1;
    double start = reduction == Reduction::prod ? 1 : 0;
    if (reduction == Reduction::max) start = range_of(rows.type()).lowest;
    if (reduction == Reduction::min) start = range_of(rows.type()).highest;
    const Expr empty =
        filled(op.region, start, rows.type(), {count + 1, sizes_of(rows, ids.rank())});
    return slice(scatter(empty, unsqueeze(maximum(ids + 1, 0), {-1}), rows, reduction), 0, 1,
                 to_end);
  };
}

Expr one_hot(Operation& op) {
  return build(
      ops::OneHot,
      {op.input(0), as_scalar(op.input(1)), as_scalar(op.input(2)), as_scalar(op.input(3))},
      {{attr::axis, op.integer("axis", -1)}});
}

Exprs unique(Operation& op) {
  const Exprs found = build_all(ops::Unique, {op.input(0)}, {{attr::sorted, false}});
  const ElementType type = op.type("out_idx", i32);
  return {found[0], cast(found[2], type), cast(found[3], type)};
}

Expr bucketize(Operation& op) {
  const Expr edges = op.region.constant(vector_tensor(op.get<Reals>("boundaries", Reals{})));
  const Expr x = unsqueeze(op.input(0), {-1});
  const ElementType type = x.type() == f32 ? f32 : f64;
  return sum(cast(cast(edges, type) <= cast(x, type), i32), {-1});
}

Expr invert_permutation(Operation& op) {
  const Expr order = op.input(0);
  return scatter(order, unsqueeze(order, {1}), cast(arange(size_of(order, 0)), order.type()),
                 Reduction::none);
}

}  // namespace

Importers indexing_importers() {
  using Op = Operation&;
  return {
      {"Bucketize", bucketize},
      {"Gather GatherV2 ResourceGather", gather_slices},
      {"GatherNd", [](Op op) { return build(ops::GatherND, {op.input(0), coordinates(op, 1)}); }},
      {"InvertPermutation", invert_permutation},
      {"OneHot", one_hot},
      {"ScatterNd", scatter_into_zeros},
      {"SegmentSum UnsortedSegmentSum", segments(Reduction::sum)},
      {"SparseToDense", sparse_to_dense},
      {"TensorScatterAdd", scatter_into(Reduction::sum)},
      {"TensorScatterMax", scatter_into(Reduction::max)},
      {"TensorScatterMin", scatter_into(Reduction::min)},
      {"TensorScatterUpdate", scatter_into(Reduction::none)},
      {"Unique UniqueWithCounts", unique, "y idx count"},
      {"UnsortedSegmentMax", segments(Reduction::max)},
      {"UnsortedSegmentMin", segments(Reduction::min)},
      {"UnsortedSegmentProd", segments(Reduction::prod)},
      {"Where", [](Op op) { return transpose(build(ops::NonZero, {op.input(0)}), {1, 0}); }},
  };
}

}  // namespace decant::tensorflow
