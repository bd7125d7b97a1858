#pragma once

#include "decant/frontends/onnx/algebra.h"

namespace decant::onnx {

/// (x - mean) / sqrt(variance + epsilon) over the axes.
Expr standardize(Expr x, const Ints& axes, double epsilon);

/// x / sqrt(mean(x * x) + epsilon) over the axes, computed in f32 or wider.
Expr divide_by_root_mean_square(Expr x, const Ints& axes, double epsilon);

Expr softmax(Expr x, int64_t axis);

}  // namespace decant::onnx
