// The fused ops that ONNX Runtime's optimizer leaves in published models, taken apart again.

#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/ops/activation.h"
#include "decant/frontends/onnx/ops/linear_algebra.h"
#include "decant/frontends/onnx/ops/windows.h"
#include "decant/ir/composites/normalization.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/elementwise.h"

namespace decant::onnx {
namespace {

double read_epsilon(NodeReader& node) { return node.real("epsilon", 1e-12F); }

Expr layer_norm(NodeReader& node, Expr x, Expr scale, Expr shift) {
  return plus_optional(standardize(x, {-1}, read_epsilon(node)) * scale, shift);
}

Expr biased_skip_sum(NodeReader& node, size_t bias) {
  return plus_optional(node.input(0), node.optional_input(bias)) + node.input(1);
}

Exprs skip_layer_norm(NodeReader& node) {
  const Expr x = biased_skip_sum(node, 4);
  return {layer_norm(node, x, node.input(2), node.optional_input(3)), {}, {}, x};
}

Exprs skip_rms_norm(NodeReader& node) {
  const Expr x = biased_skip_sum(node, 3);
  return {divide_by_root_mean_square(x, {-1}, read_epsilon(node)) * node.input(2), {}, {}, x};
}

Exprs embed_layer_norm(NodeReader& node) {
  const Expr ids = node.input(0);
  const Expr position_ids = node.optional_input(8);
  Expr x = gather(node.input(2), ids, 0) +
           gather(node.input(3), position_ids ? position_ids : arange(size_of(ids, 1)), 0);
  if (const Expr segments = node.optional_input(1)) x = x + gather(node.input(4), segments, 0);

  node.ignore("mask_index_type");  // It only says whether the second output is wanted.
  const Expr mask = node.optional_input(7);
  const Expr lengths = mask ? sum(cast(equal(mask, 1), ElementType::i32), {1})
                            : filled(node.region(), 0, ElementType::i32, {size_of(ids, 0)});
  return {layer_norm(node, x, node.input(5), node.input(6)), lengths, x};
}

/// The parameters are the activation's first, then its second.
Expr activate(NodeReader& node, Expr x, const Reals& parameters) {
  const std::string name = node.get<std::string>("activation", "");
  std::span<const double> remaining = parameters;
  return name.empty() ? x : Activation(name, remaining, remaining)(x);
}

Expr fused_conv(NodeReader& node) {
  const Expr y = convolve(node, node.input(0), node.input(1), node.optional_input(2));
  return activate(node, plus_optional(y, node.optional_input(3)),
                  node.get<Reals>("activation_params", {}));
}

Expr fused_gemm(NodeReader& node) {
  Reals parameters;
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    if (const double* parameter = node.find<double>(name)) parameters.push_back(*parameter);
  }
  return activate(node, gemm(node), parameters);
}

Expr fused_matmul(NodeReader& node) {
  const auto operand = [&](size_t input, std::string_view rows_come_first) {
    return node.flag(rows_come_first) ? move_axis(node.input(input), 0, -2) : node.input(input);
  };
  return scaled_product(node, operand(0, "transBatchA"), operand(1, "transBatchB"));
}

Expr quick_gelu(NodeReader& node) { return swish(node.input(0), node.real("alpha", 1.702F)); }

ImportFunction biased_gelu(bool approximate) {
  return [approximate](NodeReader& node) {
    return gelu(plus_optional(node.input(0), node.optional_input(1)), approximate);
  };
}

}  // namespace

Importers microsoft_fused_importers() {
  return {
      {"com.microsoft.BiasGelu", 1, biased_gelu(false)},
      {"com.microsoft.EmbedLayerNormalization", 1, embed_layer_norm},
      {"com.microsoft.FastGelu", 1, biased_gelu(true)},
      {"com.microsoft.FusedConv", 1, fused_conv},
      {"com.microsoft.FusedGemm", 1, fused_gemm},
      {"com.microsoft.FusedMatMul", 1, fused_matmul},
      {"com.microsoft.Gelu", 1, direct(ops::Gelu)},
      {"com.microsoft.QuickGelu", 1, quick_gelu},
      {"com.microsoft.SkipLayerNormalization", 1, skip_layer_norm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", 1, skip_rms_norm},
  };
}

}  // namespace decant::onnx
