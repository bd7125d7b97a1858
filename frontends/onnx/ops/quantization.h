#pragma once

#include "decant/frontends/onnx/node_reader.h"
#include "decant/ir/composites/quantization.h"

namespace decant::onnx {

/// The node's inputs `first` and `first + 1`.
Quantization read_quantization(NodeReader& node, size_t first);

/// The exact i32 product of two quantized matrices less their zero points, which may be absent.
/// A vector of zero points runs along the rows of `a` or the columns of `b`.
Expr integer_matmul(Expr a, Expr a_zero_point, Expr b, Expr b_zero_point);

/// That product times the two scales.
Expr real_product(Expr a, const Quantization& of_a, Expr b, const Quantization& of_b);

/// From integer sums, in which 1 stands for `unit`, to the output's quantization.
Expr requantize(Expr sums, Expr unit, const Quantization& output);

/// A u8 tensor and the parameters that map it to x's range, as DynamicQuantizeLinear picks them.
std::pair<Expr, Quantization> quantize_dynamically(Expr x);

}  // namespace decant::onnx
