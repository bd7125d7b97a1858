// Activations, normalizations and conversions that smaller ops express.

#include "decant/frontends/openvino/importers.h"
#include "decant/ir/composites/einsum.h"
#include "decant/ir/composites/normalization.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/reduction.h"

namespace decant::openvino {
namespace {

using enum ElementType;

Expr hard_sigmoid(Layer& layer) {
  return build(ops::Clamp, {layer.input(0) * layer.input(1) + layer.input(2)},
               {{attr::min, 0}, {attr::max, 1}});
}

Expr selu(Layer& layer) {
  const Expr x = layer.input(0);
  const Expr curve = build(ops::Elu, {x}) * as_scalar(layer.input(1));
  return where(x > 0, x, curve) * as_scalar(layer.input(2));
}

Expr normalize_l2(Layer& layer) {
  const Expr x = layer.input(0);
  const Expr squares = reduce(ops::ReduceSum, x * x, layer.input(1), Axes::keep);
  const double epsilon = layer.real("eps");
  const bool adds = layer.choice("eps_mode", "add max") == "add";
  return x / sqrt(adds ? squares + epsilon : maximum(squares, epsilon));
}

Expr global_response_norm(Layer& layer) {
  const Expr x = layer.input(0);
  return x / sqrt(sum(x * x, {1}, Axes::keep) + layer.real("bias"));
}

Expr local_response_norm(Layer& layer) {
  const Expr x = layer.input(0);
  const int64_t size = layer.count("size");
  Expr means = x * x;
  for (const int64_t axis : normalize_axes(layer.constant_ints(1), x.rank())) {
    means = move_axis(mean_over_channels(move_axis(means, axis, 1), size), 1, axis);
  }
  return x /
         binary(ops::Power, means * layer.real("alpha") + layer.real("bias"), layer.real("beta"));
}

Expr group_norm(Layer& layer) {
  const Expr x = layer.input(0);
  const Expr groups = standardize_groups(x, layer.count("num_groups"), layer.real("epsilon"));
  return groups * along_axis(layer.input(1), 1, x.rank()) + along_axis(layer.input(2), 1, x.rank());
}

/// Rounds to a float8 type, by way of f16 and with saturation, and back.
Expr fake_convert(Layer& layer) {
  const ElementType narrow = layer.get(attr::destination_type, f8e4m3);
  const Expr scale = layer.input(1);
  const Expr shift = layer.optional_input(2);
  const Expr moved = shift ? layer.input(0) * scale - shift : layer.input(0) * scale;
  const Expr rounded = saturating_cast(cast(moved, f16), narrow);
  return plus_optional(cast(rounded, scale.type()), shift) / scale;
}

Expr contract(Layer& layer) {
  return einsum(layer.get(Attr<std::string>{"equation"}), layer.inputs);
}

}  // namespace

Importers arithmetic_importers() {
  return {
      {"ConvertLike", [](Layer& layer) { return cast(layer.input(0), layer.input(1).type()); }},
      {"Einsum", contract, 7},
      {"FakeConvert", fake_convert, 13},
      {"GRN", global_response_norm},
      {"GroupNormalization", group_norm, 12},
      {"HardSigmoid", hard_sigmoid},
      {"LRN", local_response_norm},
      {"NormalizeL2", normalize_l2},
      {"Selu", selu},
  };
}

}  // namespace decant::openvino
