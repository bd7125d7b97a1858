#pragma once

#include <span>
#include <string_view>

#include "decant/ir/algebra.h"

namespace decant::onnx {

/// An activation that an attribute names, as in recurrent layers and fused ops.
class Activation {
 public:
  /// In any letter case. Takes the parameters that the activation has from the fronts of the lists;
  /// where those have run out, it has the defaults of the ONNX op of the same name.
  Activation(std::string_view name, std::span<const double>& alphas,
             std::span<const double>& betas);

  Expr operator()(Expr x) const { return function_(x, alpha_, beta_); }

 private:
  Expr (*function_)(Expr x, double alpha, double beta);
  double alpha_;
  double beta_;
};

}  // namespace decant::onnx
