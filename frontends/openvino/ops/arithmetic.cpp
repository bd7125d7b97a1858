// Activations, normalizations, products and conversions that smaller ops express.

#include "decant/frontends/openvino/importers.h"
#include "decant/ir/composites/einsum.h"
#include "decant/ir/composites/flow.h"
#include "decant/ir/composites/normalization.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/random.h"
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

/// The narrowest type that holds both, by the rules of PyTorch and TensorFlow.
ElementType common_type(ElementType a, ElementType b, ElementType beyond_i64) {
  if (a == b || b == boolean) return a;
  if (a == boolean) return b;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (is_float(a) && bit_width(a) == bit_width(b)) return bit_width(a) < 16 ? f16 : f32;
  if (is_float(a) || is_signed(a) == is_signed(b)) return bit_width(a) > bit_width(b) ? a : b;
  const auto signed_bits = [](ElementType type) {
    return bit_width(type) * (is_signed(type) ? 1 : 2);
  };
  const int bits = std::max(signed_bits(a), signed_bits(b));
  return bits > 64 ? beyond_i64 : parse_element_type(concat("i{}", bits));
}

Exprs promote_types(Layer& layer) {
  layer.ignore("promote_unsafe");
  const Expr a = layer.input(0);
  const Expr b = layer.input(1);
  const ElementType beyond_i64 = layer.get(Attr<ElementType>{"u64_integer_promotion_target"}, f32);
  ElementType type = common_type(a.type(), b.type(), beyond_i64);
  const bool are_alike =
      is_float(a.type()) == is_float(b.type()) && a.type() != boolean && b.type() != boolean;
  if (layer.flag("pytorch_scalar_promotion") && are_alike && (a.rank() == 0) != (b.rank() == 0)) {
    type = a.rank() == 0 ? b.type() : a.type();
  }
  return {cast(a, type), cast(b, type)};
}

/// Each group of rows has a matrix of its own. The groups are on the first axis, or else a third
/// input says where each ends.
Expr grouped_matmul(Layer& layer) {
  const Expr rows = layer.input(0);
  const Expr matrices = layer.input(1);
  if (layer.inputs.size() == 2) return matmul_transposed(rows, matrices);
  const Expr edges = pad_axis(cast(layer.input(2), i64), 0, 1, 0);
  const auto multiply = [&](Expr group) {
    const Expr own = build(ops::Slice, {rows, gather(edges, unsqueeze(group, {0}), 0),
                                        gather(edges, group + Ints{1}, 0), Ints{1}});
    return Exprs{matmul_transposed(own, gather(matrices, group, 0))};
  };
  return join_parts(size_of(matrices, 0), multiply)[0];
}

/// The largest of the odds' logarithms, each with Gumbel noise added, is a fair draw; the next
/// largest are further draws without replacement.
Expr multinomial(Layer& layer) {
  const Expr odds = widened(with_rank(layer.input(0), 2));
  const Expr logits = layer.flag("log_probs") ? odds : log(odds);
  const Expr count = as_scalar(cast(layer.input(1), i64));
  const bool replaces = layer.flag("with_replacement");
  const Expr sizes =
      vector_of(layer.region, {size_of(odds, 0), replaces ? Operand(count) : 1, size_of(odds, 1)});
  const Expr uniform =
      build(ops::RandomUniform, {sizes, layer.region.scalar(0, f32), layer.region.scalar(1, f32)},
            layer.attributes_for(ops::RandomUniform, {{attr::output_type, f32}}));
  const Expr merits = unsqueeze(logits, {1}) - cast(log(-log(uniform)), logits.type());
  const Expr drawn =
      build_all(ops::TopK, {merits, replaces ? 1 : Operand(count)}, {{attr::axis, 2}})[1];
  return cast(squeeze(drawn, {replaces ? 2 : 1}), layer.get(Attr<ElementType>{"convert_type"}));
}

Expr contract(Layer& layer) {
  return einsum(layer.get(Attr<std::string>{"equation"}), layer.inputs);
}

}  // namespace

Importers arithmetic_importers() {
  return {
      {"ConvertLike", [](Layer& layer) { return cast(layer.input(0), layer.input(1).type()); }},
      {"ConvertPromoteTypes", promote_types, 14},
      {"Einsum", contract, 7},
      {"FakeConvert", fake_convert, 13},
      {"GRN", global_response_norm},
      {"GroupedMatMul", grouped_matmul, 17},
      {"GroupNormalization", group_norm, 12},
      {"HardSigmoid", hard_sigmoid},
      {"LRN", local_response_norm},
      {"Multinomial", multinomial, 13},
      {"NormalizeL2", normalize_l2},
      {"Selu", selu},
  };
}

}  // namespace decant::openvino
