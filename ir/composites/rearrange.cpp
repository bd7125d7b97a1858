#include "decant/ir/composites/rearrange.h"

#include "decant/ir/error.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/movement.h"

namespace decant {
namespace {

/// With the channels split into depth and a place per axis, and the spatial axes after them: the
/// order of axes that gives [batch, depth, size 1, place 1, size 2, place 2, ...].
Ints interleaving(int64_t spatial_rank, BlockOrder order) {
  const bool depth_first = order == BlockOrder::depth_first;
  Ints axes{0, depth_first ? 1 : 1 + spatial_rank};
  for (int64_t axis = 0; axis < spatial_rank; ++axis) {
    axes.insert(axes.end(), {2 + spatial_rank + axis, (depth_first ? 2 : 1) + axis});
  }
  return axes;
}

/// A block's size on each of x's spatial axes.
Ints block_sizes_for(Expr x, int64_t block) {
  require(x.rank() > 2 && block > 0, "{} has no blocks of size {}", x->type(), block);
  Ints sizes(x.rank() - 2, block);
  return sizes;
}

}  // namespace

Expr depth_to_space(Expr x, int64_t block, BlockOrder order) {
  const Ints places = block_sizes_for(x, block);
  const Expr batch = size_of(x, 0);
  const Expr depth = size_of(x, 1) / element_count(places);
  const Expr sizes = sizes_of(x, 2);
  const Expr split = order == BlockOrder::depth_first ? reshape(x, {batch, depth, places, sizes})
                                                      : reshape(x, {batch, places, depth, sizes});
  return reshape(transpose(split, interleaving(std::ssize(places), order)),
                 {batch, depth, sizes * block});
}

Expr space_to_depth(Expr x, int64_t block, BlockOrder order) {
  const Ints places = block_sizes_for(x, block);
  Operands interleaved{sizes_of(x, 0, 2)};
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    interleaved.insert(interleaved.end(), {size_of(x, axis) / block, block});
  }
  const Ints forward = interleaving(std::ssize(places), order);
  Ints backward(forward.size());
  for (int64_t axis = 0; axis < std::ssize(forward); ++axis) {
    backward[forward[axis]] = axis;
  }
  return reshape(transpose(reshape(x, interleaved), backward),
                 {size_of(x, 0), size_of(x, 1) * element_count(places), sizes_of(x, 2) / block});
}

// One axis at a time, from the last, so that the first axis' blocks end up outermost.
Expr space_to_batch(Expr x, Expr blocks, Expr before, Expr after) {
  x = build(ops::Pad, {x, before, after});
  for (int64_t axis = x.rank() - 1; axis > 0; --axis) {
    const Expr block = cast(gather(blocks, Ints{axis}, 0), ElementType::i64);
    if (block->scalar() == 1) continue;
    const Expr rest = sizes_of(x, axis + 1);
    const Expr size = size_of(x, axis) / block;
    const Expr parted = reshape(x, {sizes_of(x, 0, axis), size, block, rest});
    x = reshape(move_axis(parted, axis + 1, 0),
                {size_of(x, 0) * block, sizes_of(x, 1, axis), size, rest});
  }
  return x;
}

Expr batch_to_space(Expr x, Expr blocks, Expr before, Expr after) {
  for (int64_t axis = 1; axis < x.rank(); ++axis) {
    const Expr block = cast(gather(blocks, Ints{axis}, 0), ElementType::i64);
    if (block->scalar() == 1) continue;
    const Expr batch = size_of(x, 0) / block;
    const Expr parted = reshape(x, {block, batch, sizes_of(x, 1)});
    x = reshape(move_axis(parted, 0, axis + 1),
                {batch, sizes_of(x, 1, axis), size_of(x, axis) * block, sizes_of(x, axis + 1)});
  }
  return build(ops::Pad, {x, -before, -after});
}

// Walks the bounds from the front to an ellipsis, and from the back to it, so that the data's rank
// need not be known.
Expr strided_slice(Expr x, Expr begins, Expr ends, Expr steps, const SliceMasks& masks) {
  const int64_t length = fixed_size(begins, 0, "the number of bounds");
  require(length <= 2 * max_rank, "it has {} bounds", length);
  const auto has = [](uint64_t mask, int64_t position) { return (mask >> position & 1) != 0; };
  const auto apply = [&](int64_t position, int64_t axis) {
    const auto own = [&](Expr bounds) {
      return cast(gather(bounds, Ints{position}, 0), ElementType::i64);
    };
    const bool from_start = has(masks.begin, position);
    const bool to_finish = has(masks.end, position);
    if (has(masks.new_axis, position)) return unsqueeze(x, {axis});
    if (has(masks.shrink_axis, position)) {
      return gather(x, from_start ? Operand(0) : as_scalar(own(begins)), axis);
    }
    const Expr step = steps ? own(steps) : begins.region().ints({1});
    if (from_start && to_finish && step->scalar() == 1) return x;
    const Expr far_end = where(step > 0, begins.region().ints({to_end}), -to_end);
    return build(ops::Slice, {x, from_start ? -far_end : own(begins),
                              to_finish ? far_end : own(ends), step, Ints{axis}});
  };
  const auto keeps_axis = [&](int64_t position) {
    return has(masks.new_axis, position) || !has(masks.shrink_axis, position);
  };
  int64_t ellipsis = 0;
  for (int64_t axis = 0; ellipsis < length && !has(masks.ellipsis, ellipsis); ++ellipsis) {
    x = apply(ellipsis, axis);
    if (keeps_axis(ellipsis)) ++axis;
  }
  for (int64_t position = length - 1, axis = -1; position > ellipsis; --position) {
    require(!has(masks.ellipsis, position), "it has two ellipses");
    x = apply(position, axis);
    if (keeps_axis(position)) --axis;
  }
  return x;
}

Expr roll(Expr x, Expr shifts, const Ints& axes) {
  shifts = expand(cast(shifts, ElementType::i64), {std::ssize(axes)});
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const Expr size = size_of(x, axes[i]);
    const Expr cut = size - gather(shifts, i, 0) % maximum(size, 1);
    x = concatenate({slice(x, axes[i], cut, to_end), slice(x, axes[i], 0, cut)}, axes[i]);
  }
  return x;
}

Expr reverse_sequence(Expr x, Expr lengths, int64_t batch_axis, int64_t time_axis) {
  const Expr ends = along_axis(cast(lengths, ElementType::i64), batch_axis, x.rank());
  const Expr time = positions(x, time_axis);
  const Expr sources = where(time < ends, ends - 1 - time, time);
  return build(ops::GatherElements, {x, expand(sources, {shape_of(x)})}, {{attr::axis, time_axis}});
}

Expr columns_to_image(Expr columns, Expr image_sizes, Expr block_sizes, const Window& window) {
  const int64_t rank = std::ssize(window.strides);
  const Expr padded_sizes = image_sizes + window.pads_begin + window.pads_end;
  const Expr steps = (padded_sizes - (block_sizes - 1) * window.dilations - 1) / window.strides + 1;

  Expr tap_offsets = columns.region().ints({0});
  Expr step_offsets = tap_offsets;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto extend = [&](Expr offsets, Expr counts, int64_t spacing) {
      const Expr outer = unsqueeze(offsets * gather(padded_sizes, axis, 0), {1});
      return reshape(outer + arange(gather(counts, axis, 0)) * spacing, {-1});
    };
    tap_offsets = extend(tap_offsets, block_sizes, window.dilations[axis]);
    step_offsets = extend(step_offsets, steps, window.strides[axis]);
  }
  const Expr places = reshape(unsqueeze(tap_offsets, {1}) + step_offsets, {-1});

  const Expr batch = size_of(columns, 0);
  const Expr channels = size_of(columns, 1) / product_of(block_sizes);
  const Expr values = reshape(columns, {batch * channels, shape_of(places)});
  const Expr zeros =
      filled(columns.region(), 0, columns.type(), {batch * channels, product_of(padded_sizes)});
  const Expr sums =
      build(ops::ScatterElementsUpdate, {zeros, expand(places, {shape_of(values)}), values, 1},
            {{attr::reduction, ScatterReduction::sum}});
  return build(ops::Slice, {reshape(sums, {batch, channels, padded_sizes}), window.pads_begin,
                            image_sizes + window.pads_begin, Ints(rank, 1), iota(2, rank + 2)});
}

Expr overlapping_frames(Expr x, int64_t axis, Expr length, Expr step) {
  const Expr starts = arange((size_of(x, axis) - length) / step + 1) * step;
  return gather(x, unsqueeze(starts, {1}) + arange(length), axis);
}

Expr diagonal_numbers(Expr rows, Expr columns) {
  return arange(columns) - unsqueeze(arange(rows), {1});
}

}  // namespace decant
