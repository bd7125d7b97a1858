// Matrix products.

#include "decant/frontends/onnx/ops/linear_algebra.h"

#include <cmath>

#include "decant/frontends/onnx/importers.h"
#include "decant/ir/composites/einsum.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/special.h"

namespace decant::onnx {
namespace {

Expr times_attribute(Expr x, double factor) {
  require(is_float(x.type()) || factor == std::trunc(factor),
          "{} tensors cannot be scaled by {}; cast them to a floating-point type", x.type(),
          factor);
  return scaled(x, factor);
}

}  // namespace

Expr scaled_product(NodeReader& node, Expr a, Expr b) {
  const Attributes transposes{{attr::transpose_a, node.flag("transA")},
                              {attr::transpose_b, node.flag("transB")}};
  return times_attribute(build(ops::MatMul, {a, b}, transposes), node.real("alpha", 1));
}

Expr gemm(NodeReader& node) {
  const Expr y = scaled_product(node, with_rank(node.input(0), 2), with_rank(node.input(1), 2));
  const Expr addend = node.optional_input(2);
  const double beta = node.real("beta", 1);
  return addend && beta != 0 ? y + times_attribute(addend, beta) : y;
}

Importers linear_algebra_importers() {
  return {
      {"Det", 11, direct(ops::Determinant)},
      {"Einsum", 12,
       [](NodeReader& node) { return einsum(node.get<std::string>("equation"), node.inputs()); }},
      {"Gemm", 7, gemm},
      {"MatMul", 1, direct(ops::MatMul, 2)},
  };
}

}  // namespace decant::onnx
