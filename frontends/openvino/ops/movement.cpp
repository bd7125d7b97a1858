// Layers that only move elements.

#include "decant/ir/ops/movement.h"

#include "decant/frontends/openvino/importers.h"
#include "decant/ir/composites/rearrange.h"
#include "decant/ir/ops/indexing.h"

namespace decant::openvino {
namespace {

using enum ElementType;

Exprs split(Layer& layer) {
  const int64_t parts = layer.count("num_splits");
  const auto ports = layer.element.child("output").children("port");
  require(parts == std::distance(ports.begin(), ports.end()), "it must have {} outputs", parts);
  return split_evenly(layer.input(0), layer.constant_ints(1).at(0), parts);
}

Expr slice_by_masks(Layer& layer) {
  const auto mask = [&](std::string_view name) {
    uint64_t bits = 0;
    const Ints list = layer.list(name);
    for (size_t position = 0; position < std::min<size_t>(list.size(), 64); ++position) {
      bits |= static_cast<uint64_t>(list[position] != 0) << position;
    }
    return bits;
  };
  return strided_slice(layer.input(0), layer.input(1), layer.input(2), layer.optional_input(3),
                       {mask("begin_mask"), mask("end_mask"), mask("ellipsis_mask"),
                        mask("new_axis_mask"), mask("shrink_axis_mask")});
}

ImportFunction by_blocks(Expr (*rearrange)(Expr, int64_t, BlockOrder)) {
  return [rearrange](Layer& layer) {
    const bool blocks_first = layer.choice("mode", "blocks_first depth_first") == "blocks_first";
    return rearrange(layer.input(0), layer.count("block_size", 1),
                     blocks_first ? BlockOrder::blocks_first : BlockOrder::depth_first);
  };
}

ImportFunction by_batch(Expr (*rearrange)(Expr, Expr, Expr, Expr)) {
  return [rearrange](Layer& layer) {
    return rearrange(layer.input(0), layer.input(1), layer.input(2), layer.input(3));
  };
}

Expr shuffle_channels(Layer& layer) {
  const Expr x = layer.input(0);
  const int64_t axis = normalize_axis(layer.integer("axis", 1), x.rank());
  const int64_t groups = layer.count("group", 1);
  const Expr grouped =
      reshape(x, {sizes_of(x, 0, axis), groups, size_of(x, axis) / groups, sizes_of(x, axis + 1)});
  return reshape(move_axis(grouped, axis, axis + 1), {shape_of(x)});
}

Expr reverse(Layer& layer) {
  Expr x = layer.input(0);
  const bool by_mask = layer.choice("mode", "index mask") == "mask";
  const std::optional<Ints> listed = cast(layer.input(1), i64)->ints();
  require(listed.has_value(), "the axes must be constant");
  for (int64_t i = 0; i < std::ssize(*listed); ++i) {
    if (!by_mask || (*listed)[i] != 0) x = flip(x, by_mask ? i : (*listed)[i]);
  }
  return x;
}

Expr reverse_each_sequence(Layer& layer) {
  const Expr x = layer.input(0);
  return reverse_sequence(x, cast(layer.input(1), i64),
                          normalize_axis(layer.integer("batch_axis", 0), x.rank()),
                          normalize_axis(layer.integer("seq_axis", 1), x.rank()));
}

Expr roll_axes(Layer& layer) {
  return roll(layer.input(0), layer.input(1), layer.constant_ints(2));
}

/// Finds the places by slicing a tensor of positions in the same way.
Expr slice_scatter(Layer& layer) {
  const Expr x = layer.input(0);
  const Expr numbered = reshape(arange(product_of(shape_of(x))), {shape_of(x)});
  const Expr places = build(ops::Slice, {numbered, layer.input(2), layer.input(3), layer.input(4),
                                         layer.optional_input(5)});
  const Expr updated = build(ops::ScatterNDUpdate, {reshape(x, {-1}), reshape(places, {-1, 1}),
                                                    reshape(layer.input(1), {-1})});
  return reshape(updated, {shape_of(x)});
}

Expr eye(Layer& layer) {
  const auto index = [&](size_t input) { return cast(layer.input(input), i64); };
  const Expr diagonals = diagonal_numbers(index(0), index(1));
  const Expr matrix = cast(equal(diagonals, as_scalar(index(2))), layer.get(attr::output_type));
  return layer.inputs.size() > 3 ? expand(matrix, {index(3), 1, 1}) : matrix;
}

}  // namespace

Importers movement_importers() {
  return {
      {"BatchToSpace", by_batch(batch_to_space), 2},
      {"DepthToSpace", by_blocks(depth_to_space)},
      {"Eye", eye, 9},
      {"Identity", [](Layer& layer) { return layer.input(0); }, 16},
      {"Reverse", reverse},
      {"ReverseSequence", reverse_each_sequence},
      {"Roll", roll_axes, 7},
      {"ShuffleChannels", shuffle_channels},
      {"SliceScatter", slice_scatter, 15},
      {"SpaceToBatch", by_batch(space_to_batch), 2},
      {"SpaceToDepth", by_blocks(space_to_depth)},
      {"Split", split},
      {"StridedSlice", slice_by_masks},
  };
}

}  // namespace decant::openvino
