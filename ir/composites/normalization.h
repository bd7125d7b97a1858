#pragma once

#include "decant/ir/algebra.h"

namespace decant {

/// (x - mean) / sqrt(variance + epsilon) over the axes.
Expr standardize(Expr x, const Ints& axes, double epsilon);

/// `standardize` within each sample and each group of neighbouring channels.
Expr standardize_groups(Expr x, int64_t groups, double epsilon);

/// The mean over the `size` channels around each, with zeros beyond the first and the last.
Expr mean_over_channels(Expr x, int64_t size);

/// x / sqrt(mean(x * x) + epsilon) over the axes, computed in f32 or wider.
Expr divide_by_root_mean_square(Expr x, const Ints& axes, double epsilon);

Expr softmax(Expr x, int64_t axis);

}  // namespace decant
