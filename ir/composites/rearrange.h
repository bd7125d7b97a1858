#pragma once

#include "decant/ir/algebra.h"
#include "decant/ir/ops/window.h"

namespace decant {

/// Which varies more slowly along the channels: the place within a block, or the depth.
enum class BlockOrder { blocks_first, depth_first };

/// Between channels and blocks of `block` cells on each of any number of spatial axes.
Expr depth_to_space(Expr x, int64_t block, BlockOrder order);
Expr space_to_depth(Expr x, int64_t block, BlockOrder order);

/// Between the batch and blocks of cells. The blocks, and what is padded first or cropped last,
/// have an entry for every axis.
Expr space_to_batch(Expr x, Expr blocks, Expr before, Expr after);
Expr batch_to_space(Expr x, Expr blocks, Expr before, Expr after);

/// A bit for each position in a list of bounds, the first being the lowest.
struct SliceMasks {
  uint64_t begin;  ///< The bound is left out.
  uint64_t end;
  uint64_t ellipsis;
  uint64_t new_axis;
  uint64_t shrink_axis;  ///< The begin is an index, and the axis goes.
};
/// NumPy's basic indexing. Absent steps are 1.
Expr strided_slice(Expr x, Expr begins, Expr ends, Expr steps, const SliceMasks& masks);

/// Moves the elements along each axis by its shift; those that fall off come in again.
Expr roll(Expr x, Expr shifts, const Ints& axes);

/// Reverses the first `lengths[sample]` steps of each sample.
Expr reverse_sequence(Expr x, Expr lengths, int64_t batch_axis, int64_t time_axis);

/// Adds columns [N, C * block cells, blocks] into an image, each at the cells its block covers.
Expr columns_to_image(Expr columns, Expr image_sizes, Expr block_sizes, const Window& window);

/// Replaces an axis by [frames, length], with a frame starting every `step` elements.
Expr overlapping_frames(Expr x, int64_t axis, Expr length, Expr step);

/// A matrix that holds column - row: the number of the diagonal that each element is on.
Expr diagonal_numbers(Expr rows, Expr columns);

}  // namespace decant
