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
