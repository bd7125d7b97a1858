// Layers that only move elements.

#include "decant/ir/ops/movement.h"

#include <map>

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

/// A StridedSlice's masks, each a list of 0 and 1 with an entry per position of its bounds.
class Masks {
 public:
  explicit Masks(Layer& layer) {
    for (const char* name : {"begin", "end", "new_axis", "shrink_axis", "ellipsis"}) {
      lists_[name] = layer.list(concat("{}_mask", name));
    }
  }

  bool has(const std::string& mask, int64_t position) const {
    const Ints& list = lists_.at(mask);
    return position < std::ssize(list) && list[position] != 0;
  }

 private:
  std::map<std::string, Ints> lists_;
};

/// Walks the bounds from the front to an ellipsis, and from the back to it, so that the data's
/// rank need not be known.
Expr strided_slice(Layer& layer) {
  const Masks masks(layer);
  const int64_t length = fixed_size(layer.input(1), 0, "the number of bounds");
  require(length <= 2 * max_rank, "it has {} bounds", length);
  Expr x = layer.input(0);
  const auto apply = [&](int64_t position, int64_t axis) {
    const auto bound = [&](size_t input) {
      return cast(gather(layer.input(input), Ints{position}, 0), i64);
    };
    if (masks.has("new_axis", position)) return unsqueeze(x, {axis});
    if (masks.has("shrink_axis", position)) {
      return gather(x, masks.has("begin", position) ? Operand(0) : as_scalar(bound(1)), axis);
    }
    const Expr step = layer.inputs.size() > 3 ? bound(3) : layer.region.ints({1});
    const Expr far_end = where(step > 0, layer.region.ints({to_end}), -to_end);
    return build(ops::Slice, {x, masks.has("begin", position) ? -far_end : bound(1),
                              masks.has("end", position) ? far_end : bound(2), step, Ints{axis}});
  };
  const auto keeps_axis = [&](int64_t position) {
    return masks.has("new_axis", position) || !masks.has("shrink_axis", position);
  };
  int64_t ellipsis = 0;
  for (int64_t axis = 0; ellipsis < length && !masks.has("ellipsis", ellipsis); ++ellipsis) {
    x = apply(ellipsis, axis);
    if (keeps_axis(ellipsis)) ++axis;
  }
  for (int64_t position = length - 1, axis = -1; position > ellipsis; --position) {
    require(!masks.has("ellipsis", position), "it has two ellipses");
    x = apply(position, axis);
    if (keeps_axis(position)) --axis;
  }
  return x;
}

ImportFunction by_blocks(Expr (*rearrange)(Expr, int64_t, BlockOrder)) {
  return [rearrange](Layer& layer) {
    const bool blocks_first = layer.choice("mode", "blocks_first depth_first") == "blocks_first";
    return rearrange(layer.input(0), layer.count("block_size", 1),
                     blocks_first ? BlockOrder::blocks_first : BlockOrder::depth_first);
  };
}

/// One axis at a time, from the last, so that the first axis' blocks end up outermost.
Expr space_to_batch(Layer& layer) {
  Expr x = build(ops::Pad, {layer.input(0), layer.input(2), layer.input(3)});
  for (int64_t axis = x.rank() - 1; axis > 0; --axis) {
    const Expr block = cast(gather(layer.input(1), Ints{axis}, 0), i64);
    const Expr rest = sizes_of(x, axis + 1);
    const Expr size = size_of(x, axis) / block;
    const Expr parted = reshape(x, {sizes_of(x, 0, axis), size, block, rest});
    x = reshape(move_axis(parted, axis + 1, 0),
                {size_of(x, 0) * block, sizes_of(x, 1, axis), size, rest});
  }
  return x;
}

Expr batch_to_space(Layer& layer) {
  Expr x = layer.input(0);
  for (int64_t axis = 1; axis < x.rank(); ++axis) {
    const Expr block = cast(gather(layer.input(1), Ints{axis}, 0), i64);
    const Expr batch = size_of(x, 0) / block;
    const Expr parted = reshape(x, {block, batch, sizes_of(x, 1)});
    x = reshape(move_axis(parted, 0, axis + 1),
                {batch, sizes_of(x, 1, axis), size_of(x, axis) * block, sizes_of(x, axis + 1)});
  }
  return build(ops::Pad, {x, -layer.input(2), -layer.input(3)});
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

Expr roll(Layer& layer) {
  Expr x = layer.input(0);
  const Ints axes = layer.constant_ints(2);
  const Expr shifts = expand(cast(layer.input(1), i64), {std::ssize(axes)});
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const Expr size = size_of(x, axes[i]);
    const Expr cut = size - gather(shifts, i, 0) % maximum(size, 1);
    x = concatenate({slice(x, axes[i], cut, to_end), slice(x, axes[i], 0, cut)}, axes[i]);
  }
  return x;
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
      {"BatchToSpace", batch_to_space, 2},
      {"DepthToSpace", by_blocks(depth_to_space)},
      {"Eye", eye, 9},
      {"Identity", [](Layer& layer) { return layer.input(0); }, 16},
      {"Reverse", reverse},
      {"ReverseSequence", reverse_each_sequence},
      {"Roll", roll, 7},
      {"ShuffleChannels", shuffle_channels},
      {"SliceScatter", slice_scatter, 15},
      {"SpaceToBatch", space_to_batch, 2},
      {"SpaceToDepth", by_blocks(space_to_depth)},
      {"Split", split},
      {"StridedSlice", strided_slice},
  };
}

}  // namespace decant::openvino
