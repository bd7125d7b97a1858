#include "decant/backends/openvino/lowering.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/shapes.h"

namespace decant::openvino {
namespace {

/// OpenVINO's CPU device cannot compile a product of integers that has no elements.
Value* fold_empty_product(Builder& builder, Node& node) {
  const ValueType& type = node.output()->type();
  if (!type.shape.is_static() || product(type.shape.dims()) != 0) return nullptr;
  return builder.constant(Tensor(type.element, type.shape.to_ints()));
}

/// OpenVINO crashes on a product that is reshaped to a scalar, but not on one that is squeezed.
Value* squeeze_to_scalar(Builder& builder, Node& node) {
  Value* matrix = node.input(0);
  const bool is_hit = matrix->producer()->is(ops::MatMul) && node.output()->shape() == Shape();
  return is_hit ? builder.squeeze(matrix, iota(0, matrix->rank())) : nullptr;
}

}  // namespace

std::vector<Rule> matmul_lowering_rules() {
  return {{ops::MatMul, fold_empty_product}, {ops::Reshape, squeeze_to_scalar}};
}

}  // namespace decant::openvino
