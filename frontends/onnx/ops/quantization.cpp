// Quantization, spelled out in arithmetic: FakeQuantize would round ties in another way.

#include "decant/frontends/onnx/ops/quantization.h"

#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/ops/windows.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/reduction.h"

namespace decant::onnx {
namespace {

using enum ElementType;

/// Calls `transform(data, parameters)` with the two shaped to broadcast, as the node's `axis` and
/// `block_size` say.
template <class Transform>
Expr with_granularity(NodeReader& node, Expr x, Quantization given, Transform transform) {
  int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  require(block >= 0, "'block_size' is {}, which is negative", block);
  if (is_single(given.scale)) return transform(x, given.along(0, 1));
  axis = normalize_axis(axis, x.rank());
  if (block == 0) return transform(x, given.along(axis, x.rank()));

  const auto each = [&](auto change) {
    return Quantization{change(given.scale), given.zero_point ? change(given.zero_point) : Expr()};
  };
  if (x.shape()[axis] != given.scale.shape()[axis] * block) {
    const Expr block_of = arange(size_of(x, axis)) / block;
    return transform(x, each([&](Expr parameter) { return gather(parameter, block_of, axis); }));
  }
  // Whole blocks get an axis of their own, so that the parameters stay as small as they are.
  const Expr blocks =
      reshape(x, {sizes_of(given.scale, 0, axis + 1), block, sizes_of(x, axis + 1)});
  const Quantization per_block =
      each([&](Expr parameter) { return unsqueeze(parameter, {axis + 1}); });
  return reshape(transform(blocks, per_block), {shape_of(x)});
}

Expr quantize_linear(NodeReader& node) {
  Quantization given = read_quantization(node, 1);
  const ElementType type =
      node.element_type("output_dtype", given.zero_point ? given.zero_point.type() : u8);
  const ElementType own = given.scale.type();
  const bool divides_as_it_is = is_float(own) && bit_width(own) >= 16;
  const ElementType precision = node.element_type("precision", divides_as_it_is ? own : f32);
  given.scale = cast(given.scale, precision);
  const bool saturate = node.flag("saturate", true) || !is_float8(type);

  const auto quantize = [&](Expr x, const Quantization& parameters) {
    return saturate ? parameters.quantize(x, type) : cast(x / parameters.scale, type);
  };
  return with_granularity(node, cast(node.input(0), precision), given, quantize);
}

Expr dequantize_linear(NodeReader& node) {
  const Quantization given = read_quantization(node, 1);
  const ElementType type = node.element_type("output_dtype", given.scale.type());
  const auto dequantize = [](Expr x, const Quantization& parameters) {
    return parameters.dequantize(x);
  };
  const Quantization wide{widened(given.scale), given.zero_point};
  return cast(with_granularity(node, node.input(0), wide, dequantize), type);
}

Exprs dynamic_quantize_linear(NodeReader& node) {
  const auto [stored, parameters] = quantize_dynamically(node.input(0));
  return {stored, parameters.scale, parameters.zero_point};
}

/// The exact sums of a quantized convolution, as floats of a type that holds them.
Expr integer_convolution(NodeReader& node, Expr x, Expr x_zero_point, Expr w, Expr w_zero_point) {
  const std::optional<double> terms = product_of(sizes_of(w, 1))->scalar();
  const ElementType type = terms && *terms * 255 * 255 <= 1 << 24 ? f32 : f64;
  return convolve(node, less_zero_point(x, spread(x_zero_point, 1, w.rank()), type),
                  less_zero_point(w, spread(w_zero_point, 0, w.rank()), type), {});
}

Expr conv_integer(NodeReader& node) {
  return cast(integer_convolution(node, node.input(0), node.optional_input(2), node.input(1),
                                  node.optional_input(3)),
              i32);
}

Expr qlinear_conv(NodeReader& node) {
  const Quantization x = read_quantization(node, 1);
  const Quantization w = read_quantization(node, 4);
  Expr sums = integer_convolution(node, node.input(0), x.zero_point, node.input(3), w.zero_point);
  const int64_t rank = sums.rank();
  if (const Expr bias = node.optional_input(8)) {
    sums = sums + along_axis(cast(bias, sums.type()), 1, rank);
  }
  return requantize(sums, as_scalar(x.scale) * spread(w.scale, 1, rank),
                    read_quantization(node, 6).along(1, rank));
}

Expr matmul_integer(NodeReader& node) {
  return integer_matmul(node.input(0), node.optional_input(2), node.input(1),
                        node.optional_input(3));
}

Expr qlinear_matmul(NodeReader& node) {
  const Quantization a = read_quantization(node, 1);
  const Quantization b = read_quantization(node, 4);
  const Expr sums = integer_matmul(node.input(0), a.zero_point, node.input(3), b.zero_point);
  const Expr unit = widened(spread(a.scale, 0, 2)) * widened(spread(b.scale, 0, 1));
  return requantize(sums, unit, read_quantization(node, 6).along(0, 2));
}

}  // namespace

Quantization read_quantization(NodeReader& node, size_t first) {
  return {node.input(first), node.optional_input(first + 1)};
}

Expr integer_matmul(Expr a, Expr a_zero_point, Expr b, Expr b_zero_point) {
  require(is_integer(a.type()) && is_integer(b.type()),
          "expected integer matrices, found {} and {}", a.type(), b.type());
  return matmul(less_zero_point(a, spread(a_zero_point, 0, 2), i32),
                less_zero_point(b, spread(b_zero_point, 0, 1), i32));
}

Expr real_product(Expr a, const Quantization& of_a, Expr b, const Quantization& of_b) {
  const Expr sums = integer_matmul(a, of_a.zero_point, b, of_b.zero_point);
  return cast(cast(sums, f32) * (widened(of_a.scale) * widened(of_b.scale)), of_b.scale.type());
}

Expr requantize(Expr sums, Expr unit, const Quantization& output) {
  require(static_cast<bool>(output.zero_point), "its output has no zero point");
  const Expr steps = cast(sums, f32) * (unit / widened(output.scale));
  const Quantization shift{sums.region().scalar(1, f32), output.zero_point};
  return shift.quantize(steps, output.zero_point.type());
}

std::pair<Expr, Quantization> quantize_dynamically(Expr x) {
  const Expr low = minimum(reduce(ops::ReduceMin, x, all_axes(x), Axes::drop), 0);
  const Expr high = maximum(reduce(ops::ReduceMax, x, all_axes(x), Axes::drop), 0);
  const Expr scale = where(equal(high, low), 1, (high - low) / 255);
  const Quantization parameters{scale, Quantization{scale}.quantize(-low, u8)};
  return {parameters.quantize(x, u8), parameters};
}

Importers quantization_importers() {
  return {
      {"ConvInteger", 10, conv_integer},
      {"DequantizeLinear", 10, dequantize_linear},
      {"DynamicQuantizeLinear", 11, dynamic_quantize_linear},
      {"MatMulInteger", 10, matmul_integer},
      {"QLinearConv", 10, qlinear_conv},
      {"QLinearMatMul", 10, qlinear_matmul},
      {"QuantizeLinear", 10, quantize_linear},
      {"com.microsoft.DequantizeLinear", 1, dequantize_linear},
      {"com.microsoft.QuantizeLinear", 1, quantize_linear},
  };
}

}  // namespace decant::onnx
