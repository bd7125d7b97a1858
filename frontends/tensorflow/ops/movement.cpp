// Ops on shapes, and ops that move blocks of elements.

#include "decant/ir/ops/movement.h"

#include "decant/frontends/tensorflow/importers.h"
#include "decant/ir/composites/rearrange.h"
#include "decant/ir/ops/shapes.h"

namespace decant::tensorflow {
namespace {

using enum ElementType;

constexpr int64_t max_parts = 1 << 16;

Expr squeeze_ones(Operation& op) {
  const Ints axes = op.list("squeeze_dims");
  return axes.empty() ? build(ops::Squeeze, {op.input(0)}) : squeeze(op.input(0), axes);
}

Expr concat_axis_last(Operation& op) {
  const int64_t axis = op.constant_int(op.inputs.size() - 1);
  return concatenate({op.inputs.begin(), op.inputs.end() - 1}, axis);
}

Expr concat_axis_first(Operation& op) {
  const int64_t axis = op.constant_int(0);
  return concatenate({op.inputs.begin() + 1, op.inputs.end()}, axis);
}

int64_t part_count(Operation& op, std::string_view name) {
  const int64_t count = op.integer(name);
  require(count > 0 && count <= max_parts, "'{}' is {}, which is out of range", name, count);
  return count;
}

Exprs unpack(Operation& op) {
  Exprs parts;
  for (const int64_t index : iota(0, part_count(op, "num"))) {
    parts.push_back(gather(op.input(0), index, op.integer("axis", 0)));
  }
  return parts;
}

Exprs split_equally(Operation& op) {
  return split_evenly(op.input(1), op.constant_int(0), part_count(op, "num_split"));
}

Exprs split_by_sizes(Operation& op) {
  op.ignore("num_split");
  return build_all(ops::VariadicSplit, {op.input(0), op.constant_int(2), op.input(1)});
}

/// A size of -1 takes the rest.
Expr slice_by_sizes(Operation& op) {
  const Expr begins = op.indices(1);
  const Expr sizes = op.indices(2);
  const Ints steps(fixed_size(begins, 0, "the number of axes"), 1);
  return build(ops::Slice, {op.input(0), begins, where(sizes < 0, to_end, begins + sizes), steps});
}

Expr slice_by_masks(Operation& op) {
  const auto mask = [&](std::string_view name) {
    return static_cast<uint64_t>(op.integer(name, 0));
  };
  return strided_slice(op.input(0), op.input(1), op.input(2), op.input(3),
                       {mask("begin_mask"), mask("end_mask"), mask("ellipsis_mask"),
                        mask("new_axis_mask"), mask("shrink_axis_mask")});
}

Expr pad(Operation& op, PadMode mode) {
  const Expr pairs = op.indices(1);
  const Expr fill = op.optional_input(2);
  return build(
      ops::Pad,
      {op.input(0), gather(pairs, 0, 1), gather(pairs, 1, 1), fill ? as_scalar(fill) : fill},
      {{attr::pad_mode, mode}});
}

Expr mirror_pad(Operation& op) {
  const bool reflects = op.choice("mode", "REFLECT SYMMETRIC") == "REFLECT";
  return pad(op, reflects ? PadMode::reflect : PadMode::symmetric);
}

Exprs shapes(Operation& op) {
  Exprs all;
  for (const Expr& input : op.inputs) {
    all.push_back(cast(shape_of(input), op.type("out_type", i32)));
  }
  return all;
}

Expr element_total(Operation& op) {
  return cast(as_scalar(product_of(shape_of(op.input(0)))), op.type("out_type", i32));
}

Expr broadcast_shapes(Operation& op) {
  const Expr rank = maximum(size_of(op.input(0), 0), size_of(op.input(1), 0));
  const auto extended = [&](Expr sizes) {
    return pad_axis(sizes - 1, 0, rank - size_of(sizes, 0), 0) + 1;
  };
  const Expr first = extended(op.input(0));
  return where(equal(first, 1), extended(op.input(1)), first);
}

ImportFunction filled_like(double number) {
  return [number](Operation& op) {
    return filled(op.region, number, op.input(0).type(), {shape_of(op.input(0))});
  };
}

Expr range(Operation& op) {
  return build(ops::Range, {op.input(0), op.input(1), op.input(2)},
               {{attr::output_type, op.input(0).type()}});
}

Expr reverse_axes(Operation& op) {
  Expr x = op.input(0);
  for (const int64_t axis : op.constant_ints(1)) {
    x = flip(x, axis);
  }
  return x;
}

Expr reverse_each_sequence(Operation& op) {
  const Expr x = op.input(0);
  return reverse_sequence(x, op.input(1), normalize_axis(op.integer("batch_dim", 0), x.rank()),
                          normalize_axis(op.integer("seq_dim"), x.rank()));
}

/// The blocks and the pairs of margins are given for the axes from 1 on, and perhaps not for all.
ImportFunction by_batch(Expr (*rearrange)(Expr, Expr, Expr, Expr)) {
  return [rearrange](Operation& op) {
    const int64_t rest = op.input(0).rank() - 1 - fixed_size(op.input(1), 0, "the number of axes");
    require(rest >= 0, "it has more block sizes than its input has axes");
    const auto per_axis = [&](Expr given, int64_t fill) {
      return vector_of(op.region, {fill, given, Ints(rest, fill)});
    };
    const Expr margins = op.indices(2);
    const Expr before = per_axis(gather(margins, 0, 1), 0);
    const Expr after = per_axis(gather(margins, 1, 1), 0);
    return rearrange(op.input(0), per_axis(op.indices(1), 1), before, after);
  };
}

Expr band_part(Operation& op) {
  const Expr x = op.input(0);
  const Expr diagonals = diagonal_numbers(size_of(x, -2), size_of(x, -1));
  const auto within = [](Expr distance, Expr limit) { return (limit < 0) | (distance <= limit); };
  return where(within(-diagonals, op.indices(1)) & within(diagonals, op.indices(2)), x, 0);
}

Expr with_diagonal(Expr matrices, Expr diagonal) {
  const Expr rows = size_of(matrices, -2);
  const Expr by_row = pad_axis(diagonal, -1, 0, rows - size_of(diagonal, -1));
  return where(equal(diagonal_numbers(rows, size_of(matrices, -1)), 0), unsqueeze(by_row, {-1}),
               matrices);
}

Expr diagonal_matrices(Operation& op) {
  const Expr x = op.input(0);
  return with_diagonal(filled(op.region, 0, x.type(), {size_of(x, -1), size_of(x, -1)}), x);
}

Importer moving(std::string_view ops, ImportFunction import) {
  return {ops, std::move(import), {}, Complex::by_parts};
}

}  // namespace

Importers movement_importers() {
  using Op = Operation&;
  return {
      {"BatchToSpaceND", by_batch(batch_to_space)},
      {"BroadcastArgs", broadcast_shapes},
      {"BroadcastTo", direct(ops::Broadcast)},
      {"CheckNumerics EnsureShape Identity PlaceholderWithDefault PreventGradient Snapshot "
       "StopGradient",
       [](Op op) { return op.input(0); },
       {},
       Complex::understood},
      {"Concat", concat_axis_first},
      {"ConcatV2", concat_axis_last},
      {"Fill", [](Op op) { return build(ops::Broadcast, {op.input(1), op.input(0)}); }},
      {"MatrixBandPart", band_part},
      {"MatrixDiag", diagonal_matrices},
      {"MatrixSetDiag", [](Op op) { return with_diagonal(op.input(0), op.input(1)); }},
      {"MirrorPad", mirror_pad},
      {"OnesLike", filled_like(1)},
      {"Pack", [](Op op) { return stack(op.inputs, op.integer("axis", 0)); }},
      {"Pad PadV2", [](Op op) { return pad(op, PadMode::constant); }},
      {"Range", range},
      {"Rank", [](Op op) { return cast(as_scalar(shape_of(shape_of(op.input(0)))), i32); }},
      {"ReverseSequence", reverse_each_sequence},
      {"ReverseV2", reverse_axes},
      {"Roll", [](Op op) { return roll(op.input(0), op.input(1), op.constant_ints(2)); }},
      {"Shape ShapeN VariableShape", shapes},
      {"Size", element_total},
      {"SpaceToBatchND", by_batch(space_to_batch)},
      {"Split", split_equally},
      {"SplitV", split_by_sizes},
      {"Tile", direct(ops::Tile)},
      {"Unpack", unpack},
      {"ZerosLike", filled_like(0)},

      moving("ExpandDims", [](Op op) { return unsqueeze(op.input(0), op.constant_ints(1)); }),
      moving("Reshape", [](Op op) { return reshape(op.input(0), {op.input(1)}); }),
      moving("Slice", slice_by_sizes),
      moving("Squeeze", squeeze_ones),
      moving("StridedSlice", slice_by_masks),
      moving("Transpose",
             [](Op op) { return build(ops::Transpose, {op.input(0), op.indices(1)}); }),
  };
}

}  // namespace decant::tensorflow
