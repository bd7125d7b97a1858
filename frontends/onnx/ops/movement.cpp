// Ops that move blocks of elements.

#include "decant/ir/ops/movement.h"

#include <algorithm>

#include "decant/frontends/onnx/importers.h"
#include "decant/ir/composites/rearrange.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/indexing.h"

namespace decant::onnx {
namespace {

Expr concat_inputs(NodeReader& node) {
  node.input(0);
  return concatenate(node.inputs(), node.get<int64_t>("axis"));
}

Expr permute(NodeReader& node) {
  const Expr x = node.input(0);
  Ints order = node.get<Ints>("perm", {});
  if (order.empty() && x.shape().has_rank()) {
    order = iota(0, x.rank());
    std::ranges::reverse(order);
  }
  return build(ops::Transpose, {x, order});
}

Exprs split(NodeReader& node) {
  const Expr x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  const int64_t parts = node.output_count();
  require(parts > 0 && node.integer("num_outputs", parts) == parts,
          "it has {} outputs, which 'num_outputs' must equal", parts);
  Expr lengths = node.ints_or_input("split", 1, 13);
  if (!lengths) {
    const Expr size = size_of(x, axis);
    const Expr chunk = (size + (parts - 1)) / parts;
    lengths = clip(size - chunk * iota(0, parts), 0, chunk);
  }
  return build_all(ops::VariadicSplit, {x, axis, reshape(lengths, {parts})});
}

Expr slice_axes(NodeReader& node) {
  const Expr starts = node.ints_or_input("starts", 1, 10);
  const Expr ends = node.ints_or_input("ends", 2, 10);
  require(starts && ends, "it needs both 'starts' and 'ends'");
  const Expr axes = node.ints_or_input("axes", 3, 10);
  Expr steps = node.optional_input(4);
  if (!steps) steps = filled(node.region(), 1, starts.type(), {shape_of(starts)});
  return build(ops::Slice, {node.input(0), starts, ends, steps, axes});
}

/// One count per axis of x, from counts for only the listed axes.
Expr spread_over_axes(Expr counts, Expr axes, Expr x) {
  if (!axes) return counts;
  const Expr rank = shape_of(shape_of(x));
  const Expr zeros = filled(x.region(), 0, ElementType::i64, {rank});
  return build(ops::ScatterElementsUpdate,
               {zeros, from_front(cast(axes, ElementType::i64), rank), counts, 0});
}

Expr pad_by_wrapping(Expr x, Expr before, Expr after) {
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Expr front = gather(before, axis, 0);
    const Expr back = gather(after, axis, 0);
    if (front->scalar() == 0 && back->scalar() == 0) continue;
    const Expr size = size_of(x, axis);
    const Expr cropped = maximum(-front, 0);
    const Expr period = maximum(size - cropped + minimum(back, 0), 1);
    x = gather(x, (arange(size + front + back) - maximum(front, 0)) % period + cropped, axis);
  }
  return x;
}

Expr pad(NodeReader& node) {
  const Expr x = node.input(0);
  const Expr pads = node.ints_or_input("pads", 1, 11);
  require(static_cast<bool>(pads), "it has no pads");
  const Expr axes = node.optional_input(3);
  const Exprs ends = split_evenly(pads, 0, 2);
  const Expr before = spread_over_axes(ends[0], axes, x);
  const Expr after = spread_over_axes(ends[1], axes, x);
  const Expr value = node.opset() >= 11 ? node.optional_input(2)
                                        : node.region().scalar(node.real("value", 0), x.type());

  const std::string_view mode = node.choice("mode", {"constant", "edge", "reflect", "wrap"});
  if (mode == "wrap") return pad_by_wrapping(x, before, after);
  if (mode == "constant")
    return build(ops::Pad, {x, before, after, value ? as_scalar(value) : value});
  return build(ops::Pad, {x, before, after},
               {{attr::pad_mode, mode == "edge" ? PadMode::edge : PadMode::reflect}});
}

Expr center_crop_pad(NodeReader& node) {
  const Expr x = node.input(0);
  const Ints* listed = node.find<Ints>("axes");
  const Expr axes = listed ? node.region().ints(*listed) : all_axes(x);
  const Expr growth = cast(node.input(1), ElementType::i64) - gather(shape_of(x), axes, 0);
  const Expr before = growth / 2;
  return build(ops::Pad,
               {x, spread_over_axes(before, axes, x), spread_over_axes(growth - before, axes, x)});
}

Expr import_depth_to_space(NodeReader& node) {
  const auto order = node.choice<BlockOrder>("mode", {"DCR", "CRD"});
  return depth_to_space(with_rank(node.input(0), 4), node.count("blocksize"), order);
}

Expr import_space_to_depth(NodeReader& node) {
  return space_to_depth(with_rank(node.input(0), 4), node.count("blocksize"),
                        BlockOrder::blocks_first);
}

Expr triangle(NodeReader& node) {
  const Expr x = node.input(0);
  const Expr diagonals = diagonal_numbers(size_of(x, -2), size_of(x, -1));
  const Expr given = node.optional_input(1);
  const Expr k = given ? as_scalar(given) : node.region().integer(0);
  const Expr zero = node.region().constant(Tensor::zeros(x.type(), {}));
  return where(node.flag("upper", true) ? diagonals >= k : diagonals <= k, x, zero);
}

Expr import_reverse_sequence(NodeReader& node) {
  return reverse_sequence(node.input(0), node.input(1), node.integer("batch_axis", 1),
                          node.integer("time_axis", 0));
}

}  // namespace

Importers movement_importers() {
  return {
      {"CenterCropPad", 18, center_crop_pad},
      {"com.microsoft.Trilu", 1, triangle},
      {"Concat", 4, concat_inputs},
      {"DepthToSpace", 1, import_depth_to_space},
      {"Pad", 2, pad},
      {"ReverseSequence", 10, import_reverse_sequence},
      {"Slice", 1, slice_axes},
      {"SpaceToDepth", 1, import_space_to_depth},
      {"Split", 2, split},
      {"Tile", 6, direct(ops::Tile, 2)},
      {"Transpose", 1, permute},
      {"Trilu", 14, triangle},
  };
}

}  // namespace decant::onnx
