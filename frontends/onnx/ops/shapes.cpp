// Ops that read, change or fill a shape, and constants.

#include "decant/ir/ops/shapes.h"

#include "decant/frontends/onnx/importers.h"
#include "decant/ir/composites/rearrange.h"
#include "decant/ir/convert.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/reduction.h"

namespace decant::onnx {
namespace {

using enum ElementType;

Constant constant_contents(NodeReader& node) {
  if (const auto* tensor = node.find<Constant>("sparse_value")) return *tensor;
  if (const auto* number = node.find<int64_t>("value_int")) return Tensor::of({}, Ints{*number});
  if (const auto* numbers = node.find<Ints>("value_ints")) return vector_tensor(*numbers);
  if (const auto* number = node.find<double>("value_float")) {
    return convert(Tensor::of({}, Reals{*number}), f32);
  }
  if (const auto* numbers = node.find<Reals>("value_floats")) {
    return convert(vector_tensor(*numbers), f32);
  }
  if (const auto* text = node.find<std::string>("value_string")) {
    return Tensor::of({}, Strings{*text});
  }
  if (const auto* texts = node.find<Strings>("value_strings")) return vector_tensor(*texts);
  return node.get<Constant>("value");
}

Expr constant_of_shape(NodeReader& node) {
  const Constant value = node.get<Constant>("value", Tensor::zeros(f32, {}));
  return build(ops::Broadcast, {node.region().constant(value.reshaped({})), node.input(0)});
}

Expr eye_like(NodeReader& node) {
  const Expr x = with_rank(node.input(0), 2);
  const Expr is_on = equal(diagonal_numbers(size_of(x, 0), size_of(x, 1)), node.integer("k", 0));
  return cast(is_on, node.element_type("dtype", x.type()));
}

Expr range(NodeReader& node) {
  const ElementType type = node.input(0).type();
  const ElementType stash = node.element_type("stash_type", f32);
  const ElementType computed = is_float(type) && bit_width(type) < 32 ? stash : type;
  const auto bound = [&](size_t index) { return cast(as_scalar(node.input(index)), computed); };
  const Operands bounds{bound(0), bound(1), bound(2)};
  return cast(build(ops::Range, bounds, {{attr::output_type, computed}}), type);
}

Expr shape(NodeReader& node) {
  const int64_t start = node.integer("start", 0);
  const int64_t end = node.integer("end", to_end);
  // A node even for a fixed shape, so that it follows when an earlier Reshape gets new sizes.
  const Expr sizes = build(ops::ShapeOf, {node.input(0)});
  return start == 0 && end == to_end ? sizes : slice(sizes, 0, start, end);
}

Expr reshape_to_input(NodeReader& node) {
  return build(ops::Reshape, {node.input(0), node.input(1)},
               {{attr::special_zero, !node.flag("allowzero")}});
}

Expr flatten_at_axis(NodeReader& node) {
  const Expr x = node.input(0);
  const int64_t axis = node.integer("axis", 1);
  require(!x.shape().has_rank() || (axis >= -x.rank() && axis <= x.rank()),
          "axis {} is out of range for {}", axis, x->type());
  return flatten(x, axis);
}

/// How many axes there are, where only that is known of them before the model runs. The rank of
/// a Squeeze or an Unsqueeze follows from it, but is inferred by OpenVINO only for a Reshape.
std::optional<int64_t> count_of_unknown_axes(Expr x, Expr axes) {
  if (axes->constant() || !axes.shape().is_static() || !x.shape().has_rank()) return std::nullopt;
  return element_count(axes.shape().to_ints());
}

Expr squeeze_axes(NodeReader& node) {
  const Expr x = node.input(0);
  const Expr axes = node.ints_or_input("axes", 1, 13);
  if (!axes) return build(ops::Squeeze, {x});
  const std::optional<int64_t> count = count_of_unknown_axes(x, axes);
  if (count.value_or(0) == 0) return build(ops::Squeeze, {x, axes});

  const Expr order = where(is_listed(axes, x.rank()), x.rank(), all_axes(x));
  const Expr kept =
      build(ops::TopK, {order, x.rank()}, {{attr::axis, 0}, {attr::top_k_mode, TopKMode::min}});
  return reshape(x, {gather(shape_of(x), slice(kept, 0, 0, x.rank() - *count), 0)});
}

Expr unsqueeze_axes(NodeReader& node) {
  const Expr x = node.input(0);
  const Expr axes = node.opset() >= 13 ? node.input(1) : node.region().ints(node.get<Ints>("axes"));
  const std::optional<int64_t> count = count_of_unknown_axes(x, axes);
  if (!count) return axes->ints() == Ints{} ? x : build(ops::Unsqueeze, {x, axes});

  const Expr is_old = cast(~is_listed(axes, x.rank() + *count), i64);
  const Expr sources = build(ops::CumSum, {is_old, 0}) * is_old;
  return reshape(x, {gather(vector_of(node.region(), {1, shape_of(x)}), sources, 0)});
}

}  // namespace

Importers shape_importers() {
  using Node = NodeReader&;
  return {
      {"Constant", 1, [](Node node) { return node.region().constant(constant_contents(node)); }},
      {"ConstantOfShape", 9, constant_of_shape},
      {"Expand", 8, [](Node node) { return expand(node.input(0), {node.input(1)}); }},
      {"EyeLike", 9, eye_like},
      {"Flatten", 1, flatten_at_axis},
      {"Identity", 1, [](Node node) { return node.input(0); }},
      {"Range", 11, range},
      {"Reshape", 5, reshape_to_input},
      {"Shape", 1, shape},
      {"Size", 1, [](Node node) { return as_scalar(product_of(shape_of(node.input(0)))); }},
      {"Squeeze", 1, squeeze_axes},
      {"Unsqueeze", 1, unsqueeze_axes},
  };
}

}  // namespace decant::onnx
