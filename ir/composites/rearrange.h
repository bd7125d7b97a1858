#pragma once

#include "decant/ir/algebra.h"
#include "decant/ir/ops/window.h"

namespace decant {

/// Which varies more slowly along the channels: the place within a block, or the depth.
enum class BlockOrder { blocks_first, depth_first };

/// Between channels and blocks of `block` cells on each of any number of spatial axes.
Expr depth_to_space(Expr x, int64_t block, BlockOrder order);
Expr space_to_depth(Expr x, int64_t block, BlockOrder order);

/// Reverses the first `lengths[sample]` steps of each sample.
Expr reverse_sequence(Expr x, Expr lengths, int64_t batch_axis, int64_t time_axis);

/// Adds columns [N, C * block cells, blocks] into an image, each at the cells its block covers.
Expr columns_to_image(Expr columns, Expr image_sizes, Expr block_sizes, const Window& window);

/// Replaces an axis by [frames, length], with a frame starting every `step` elements.
Expr overlapping_frames(Expr x, int64_t axis, Expr length, Expr step);

/// A matrix that holds column - row: the number of the diagonal that each element is on.
Expr diagonal_numbers(Expr rows, Expr columns);

}  // namespace decant
