#pragma once

#include "decant/frontends/onnx/node_reader.h"
#include "decant/ir/composites/convolution.h"

namespace decant::onnx {

/// A node's `strides`, `dilations`, `pads` and `auto_pad` as the attributes of one of our ops.
Attributes read_window(NodeReader& node, int64_t spatial_rank);

/// Convolution weights with a known rank that agrees with the data and with `kernel_shape`.
Expr checked_weights(NodeReader& node, Expr x, Expr weights);

/// The convolution that a Conv node's attributes describe, of any data and weights.
Expr convolve(NodeReader& node, Expr x, Expr weights, Expr bias);

/// The pool that an AveragePool node's attributes describe.
Expr average_pool(NodeReader& node, Expr x);

}  // namespace decant::onnx
