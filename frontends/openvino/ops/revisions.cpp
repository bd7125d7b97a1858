// Other revisions of the graph's own ops, and the places where OpenVINO's defaults are not ours.

#include "decant/frontends/openvino/importers.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/random.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/shapes.h"
#include "decant/ir/ops/state.h"
#include "decant/ir/strings.h"

namespace decant::openvino {
namespace {

Expr constant(Layer& layer) {
  const ElementType type = layer.get(attr::element_type);
  const Ints dims = layer.get(attr::shape).to_ints();
  const int64_t offset = layer.integer("offset");
  return layer.region.constant(layer.weights.constant(type, dims, offset, layer.integer("size")));
}

/// A slope of rank 1 that matches the channels applies along them.
Exprs prelu(Layer& layer) {
  const Expr x = layer.input(0);
  const Expr slope = layer.input(1);
  if (slope.rank() == 1 && slope.shape()[0] != 1 && x.rank() > 2 &&
      may_equal(slope.shape()[0], x.shape()[1])) {
    layer.inputs[1] = along_axis(slope, 1, x.rank());
  }
  return layer.as(ops::PRelu);
}

Expr swish(Layer& layer) {
  const Expr x = layer.input(0);
  const Expr beta = layer.optional_input(1);
  if (!beta || beta->scalar() == 1) return build(ops::Swish, {x});
  return x * build(ops::Sigmoid, {x * beta});
}

/// The first revision has the data third.
Exprs batch_norm(Layer& layer) {
  layer.inputs = {layer.input(2), layer.input(0), layer.input(1), layer.input(3), layer.input(4)};
  return layer.as(ops::BatchNormInference);
}

Exprs mvn(Layer& layer) {
  const Expr x = layer.input(0);
  Ints axes = layer.list("reduction_axes");
  const bool across_channels = layer.flag("across_channels");
  if (axes.empty()) axes = iota(across_channels ? 1 : 2, x.rank());
  layer.inputs = {x, layer.region.ints(axes)};
  return layer.as(ops::MVN);
}

Expr broadcast(Layer& layer) {
  const std::string_view mode = layer.choice("mode", "numpy bidirectional explicit none");
  Expr x = layer.input(0);
  if (mode == "bidirectional") return expand(x, {layer.input(1)});
  if (mode != "numpy") {
    Ints new_axes = iota(0, fixed_size(layer.input(1), 0, "the output's rank"));
    const Ints mapped = layer.constant_ints(2);
    std::erase_if(new_axes, [&](int64_t axis) { return contains(mapped, axis); });
    x = unsqueeze(x, new_axes);
  }
  return build(ops::Broadcast, {x, layer.input(1)});
}

/// OpenVINO passes over a listed axis whose size is not 1.
Expr squeeze_ones(Layer& layer) {
  const Expr x = layer.input(0);
  const bool may_skip = layer.flag("allow_axis_skip");
  const std::optional<Ints> given = layer.inputs.size() > 1 ? layer.input(1)->ints() : Ints{};
  if (!given || given->empty() || !x.shape().has_rank()) return layer.as(ops::Squeeze)[0];
  Ints axes;
  for (const int64_t axis : *given) {
    const Dim& size = x.shape()[axis];
    require(!may_skip || size.is_static(),
            "the output's rank would depend on the size of axis {}; give the inputs' shapes", axis);
    const int64_t from_front = normalize_axis(axis, x.rank());
    if (may_equal(size, 1) && !contains(axes, from_front)) axes.push_back(from_front);
  }
  return axes.empty() ? x : squeeze(x, axes);
}

/// The operands take the output's type first.
Exprs range(Layer& layer) {
  const ElementType type = layer.get(attr::output_type, layer.input(0).type());
  for (Expr& bound : layer.inputs) {
    if (is_float(bound.type()) && !is_float(type)) bound = cast(bound, ElementType::i64);
  }
  return layer.as(ops::Range, {{attr::output_type, type}});
}

Exprs random_uniform(Layer& layer) {
  const bool like_pytorch = layer.choice("alignment", "tensorflow pytorch mock") != "tensorflow";
  const Exprs drawn = layer.as(ops::RandomUniform);
  require(!like_pytorch || (*drawn[0]->producer())[attr::global_seed] == 0,
          "PyTorch's seeded generator is not supported");
  return drawn;
}

/// Where the variable has no declared type or shape, it has those of its initial value.
Exprs read_value(Layer& layer) {
  const Expr initial = layer.optional_input(0);
  const std::string type = layer.get(Attr<std::string>{"variable_type"}, "dynamic");
  const bool is_declared = lower_case(type) != "dynamic";
  require(is_declared || initial, "the variable has neither a type nor an initial value");
  const ElementType element = is_declared ? parse_element_type(type) : initial.type();
  const Shape shape = initial && !is_declared ? initial.shape() : Shape::unranked();
  return layer.as(ops::ReadValue, {{attr::variable_type, element}, {attr::variable_shape, shape}});
}

}  // namespace

Importers revision_importers() {
  return {
      {"Assign", same_as(ops::Assign), 3},
      {"AvgPool", same_as(ops::AvgPool)},
      {"BatchNormInference", batch_norm, 1, 4},
      {"Broadcast", broadcast},
      {"Const", constant},
      {"Constant", constant},
      {"Divide", same_as(ops::Divide, {{attr::rounds_down, true}})},
      {"Gelu", same_as(ops::Gelu), 2},
      {"LogicalXor", same_as(ops::LogicalXor)},
      {"MaxPool", same_as(ops::MaxPool)},
      {"MVN", mvn, 1, 5},
      {"Pad", same_as(ops::Pad)},
      {"PRelu", prelu},
      {"RandomUniform", random_uniform, 8},
      {"Range", range},
      {"ReadValue", read_value, 3},
      {"ShapeOf", same_as(ops::ShapeOf)},
      {"Softmax", same_as(ops::Softmax)},
      {"Squeeze", squeeze_ones},
      {"Swish", swish, 4},
      {"TopK", same_as(ops::TopK, {{attr::index_element_type, ElementType::i32}})},
      {"Xor", same_as(ops::LogicalXor)},
  };
}

}  // namespace decant::openvino
