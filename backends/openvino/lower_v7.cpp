// The layers of 2019's convolutional networks. Other ops are first spelled out in those that have a
// layer, and then each node becomes one.

#include <algorithm>
#include <map>

#include "decant/backends/openvino/legacy.h"
#include "decant/backends/openvino/lowering.h"
#include "decant/ir/convert.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/legacy.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/ssd.h"
#include "decant/passes/compress.h"
#include "decant/passes/patterns.h"
#include "decant/passes/recipes.h"

namespace decant::openvino {
namespace {

using enum ElementType;

struct Layer {
  std::string type;
  Values inputs;
  Strings data;
  std::vector<std::pair<std::string, Constant>> blobs;
};
using MaybeLayer = std::optional<Layer>;

std::string list(const Ints& numbers) { return AttrSpec(attr::strides).print(numbers); }
std::string text(double number) { return concat("{}", number); }

Constant floats(const Reals& numbers) { return convert(vector_tensor(numbers), f32); }

/// The attributes as a table of `backend_attrs` spells them.
Strings data_of(const OpDef& table, const Attributes& attrs) {
  Strings data;
  for (const AttrSpec& spec : table.backend_attrs) {
    const AttrValue* value = attrs.find(spec.name);
    if (!value) continue;
    const bool is_truth =
        std::holds_alternative<bool>(*value) && spec.name != attr::exclude_pad.name;
    data.emplace_back(spec.ir_name);
    data.push_back(is_truth ? text(std::get<bool>(*value) ? 1 : 0) : spec.print(*value));
  }
  return data;
}

/// With all padding explicit. Nothing if some is negative.
std::optional<Attributes> window_of(const std::vector<WindowAxis>& axes) {
  Attributes attrs;
  using Field = int64_t WindowAxis::*;
  for (const auto& [key, field] : {std::pair<Attr<Ints>, Field>(attr::kernel, &WindowAxis::kernel),
                                   {attr::strides, &WindowAxis::stride},
                                   {attr::dilations, &WindowAxis::dilation},
                                   {attr::pads_begin, &WindowAxis::pad_begin},
                                   {attr::pads_end, &WindowAxis::pad_end}}) {
    Ints numbers(axes.size());
    std::ranges::transform(axes, numbers.begin(), field);
    if (axes.size() < 2 || std::ranges::min(numbers) < 0) return std::nullopt;
    attrs.set({key, numbers});
  }
  return attrs;
}

MaybeLayer convolution(const Node& node) {
  const Constant* weights = node.input(1)->constant();
  if (!weights || node.inputs().size() > 2) return {};
  const bool is_forward = node.is(ops::Convolution) || node.is(ops::GroupConvolution);
  const Ints input = node.input(0)->shape().to_ints();
  const Window window(node.attrs(), std::ssize(input) - 2);
  std::vector<WindowAxis> axes = is_forward ? window.axes(input, weights->dims())
                                            : window.transposed_axes(input, weights->dims());
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].pad_end -= window.output_padding[i];
  }
  std::optional<Attributes> attrs = window_of(axes);
  if (!attrs) return {};
  attrs->set({attr::group, weights->rank() > std::ssize(input) ? weights->dims()[0] : 1});
  attrs->set({legacy::output, node.output()->shape()[1].value()});
  return Layer{is_forward ? "Convolution" : "Deconvolution",
               {node.input(0)},
               data_of(legacy::Convolution(), *attrs),
               {{"weights", *weights}}};
}

MaybeLayer pooling(const Node& node) {
  const bool is_max = node.is(ops::MaxPool);
  if (is_max && !node.output(1)->uses().empty()) return {};
  const Ints input = node.input(0)->shape().to_ints();
  Window window(node.attrs(), std::ssize(input) - 2);
  std::optional<Attributes> attrs = window_of(window.axes(input, node[attr::kernel]));
  if (!attrs || std::ranges::max(window.dilations) > 1) return {};
  attrs->set({legacy::pool_method, is_max ? legacy::PoolMethod::max : legacy::PoolMethod::avg});
  attrs->set({attr::exclude_pad, is_max || node[attr::exclude_pad]});
  for (const Rounding rounding : {Rounding::floor, Rounding::ceil}) {
    attrs->set({attr::rounding_type, rounding});
    const auto axes = Window(*attrs, std::ssize(input) - 2).axes(input, node[attr::kernel]);
    const std::span wanted = std::span(node.output()->shape().dims()).subspan(2);
    if (!std::ranges::equal(axes, wanted, {}, [](auto& axis) { return Dim(axis.output); }))
      continue;
    return Layer{"Pooling", {node.input(0)}, data_of(legacy::Pooling(), *attrs)};
  }
  return {};
}

MaybeLayer product(const Node& node) {
  const Constant* weights = node.input(1)->constant();
  if (weights && weights->rank() == 2 && !node[attr::transpose_a]) {
    const std::optional<Constant> rows =
        node[attr::transpose_b] ? *weights : transposed(*weights, {1, 0});
    if (!rows) return {};
    return Layer{"FullyConnected",
                 {node.input(0)},
                 {"out-size", text(rows->dims()[0])},
                 {{"weights", *rows}}};
  }
  if (node.input(0)->rank() != node.input(1)->rank() || node.input(0)->rank() < 2) return {};
  return Layer{"GEMM", node.inputs(), data_of(ops::MatMul, node.attrs())};
}

Layer power(Value* x, double scale, double shift, double exponent = 1) {
  return {"Power", {x}, {"scale", text(scale), "shift", text(shift), "power", text(exponent)}};
}

MaybeLayer with_constant(const Node& node) {
  const auto [x, operand] = split_constant(&node);
  if (!x || x->shape() != node.output()->shape()) return {};
  const bool scales = node.is(ops::Multiply) || node.is(ops::Divide);
  if (node.is(ops::Power) && operand->scalar()) return power(x, 1, 0, *operand->scalar());
  if (!scales && !node.is(ops::Add) && !node.is(ops::Subtract)) return {};
  std::optional<Reals> numbers;
  if (operand->scalar()) {
    numbers = Reals{*operand->scalar()};
  } else if (x->rank() == 2 || x->rank() == 4) {
    numbers = per_channel(operand, x->rank(), 1, x->shape()[1].value());
  }
  if (!numbers) return {};
  for (double& number : *numbers) {
    if (node.is(ops::Divide)) number = 1 / number;
    if (node.is(ops::Subtract)) number = -number;
  }
  const Reals factors = scales ? *numbers : Reals(numbers->size(), 1);
  const Reals terms = scales ? Reals(numbers->size(), 0) : *numbers;
  if (numbers->size() == 1) return power(x, factors[0], terms[0]);
  return Layer{"ScaleShift", {x}, {}, {{"weights", floats(factors)}, {"biases", floats(terms)}}};
}

MaybeLayer arithmetic(const Node& node, const char* operation) {
  const MaybeLayer simple = with_constant(node);
  return simple ? simple : Layer{"Eltwise", node.inputs(), {"operation", operation}};
}

MaybeLayer leaky(const Node& node) {
  Value* x = node.input(0);
  const Value* slope = node.input(1);
  if (!slope->constant() || x->shape() != node.output()->shape()) return {};
  if (slope->scalar()) return Layer{"ReLU", {x}, {"negative_slope", text(*slope->scalar())}};
  const auto slopes =
      x->rank() < 2 ? std::nullopt : per_channel(slope, x->rank(), 1, x->shape()[1].value());
  if (!slopes) return {};
  return Layer{"PReLU", {x}, {"channel_shared", "0"}, {{"weights", floats(*slopes)}}};
}

MaybeLayer crop(const Node& node) {
  const std::optional<Ints> starts = node.input(1)->ints();
  if (!starts || node.input(3)->ints() != Ints(starts->size(), 1)) return {};
  const Shape& shape = node.input(0)->shape();
  const auto axes = node.inputs().size() > 4 ? node.input(4)->ints() : iota(0, std::ssize(*starts));
  if (!axes) return {};
  Ints offsets(shape.rank());
  for (size_t i = 0; i < axes->size(); ++i) {
    const int64_t axis = normalize_axis((*axes)[i], shape.rank());
    offsets[axis] = resolve_slice(shape[axis], (*starts)[i], to_end, 1).first.value();
  }
  return Layer{"Crop",
               {node.input(0)},
               {"axis", list(iota(0, shape.rank())), "offset", list(offsets), "dim",
                list(node.output()->shape().to_ints())}};
}

MaybeLayer pad(const Node& node) {
  const std::optional<Ints> before = node.input(1)->ints();
  const std::optional<Ints> after = node.input(2)->ints();
  const std::optional<double> value = node.inputs().size() > 3 ? node.input(3)->scalar() : 0;
  if (!before || !after || !value || std::ranges::min(*before) < 0 || std::ranges::min(*after) < 0)
    return {};
  Strings data = data_of(ops::Pad, node.attrs());
  data.insert(data.end(),
              {"pads_begin", list(*before), "pads_end", list(*after), "pad_value", text(*value)});
  return Layer{"Pad", {node.input(0)}, data};
}

MaybeLayer resize(const Node& node) {
  const Ints from = node.input(0)->shape().to_ints();
  const Ints to = node.output()->shape().to_ints();
  if (from.size() != 4 || from[0] != to[0] || from[1] != to[1]) return {};
  const InterpolateMode mode = node[attr::interpolate_mode];
  const CoordinateMode coordinates = node[attr::coordinate_transformation_mode];
  if (mode == InterpolateMode::linear_onnx && coordinates == CoordinateMode::align_corners) {
    return Layer{"Interp",
                 {node.input(0)},
                 {"height", text(to[2]), "width", text(to[3]), "align_corners", "1", "pad_beg", "0",
                  "pad_end", "0"}};
  }
  const int64_t factor = to[2] / from[2];
  const NearestMode rounding = node[attr::nearest_mode];
  const bool rounds_down = rounding == NearestMode::floor || rounding == NearestMode::simple;
  const bool repeats =
      rounds_down ? coordinates == CoordinateMode::asymmetric ||
                        coordinates == CoordinateMode::tf_half_pixel_for_nn
                  : coordinates == CoordinateMode::half_pixel && rounding != NearestMode::ceil;
  if (mode != InterpolateMode::nearest || !repeats || to[2] != factor * from[2] ||
      to[3] != factor * from[3])
    return {};
  return Layer{
      "Resample",
      {node.input(0)},
      {"type", "caffe.ResampleParameter.NEAREST", "factor", text(factor), "antialias", "0"}};
}

Layer along_axis(const Node& node, const char* type) {
  return {
      type, node.inputs(), {"axis", text(normalize_axis(node[attr::axis], node.output()->rank()))}};
}

MaybeLayer layer_for(const Node& node) {
  static const std::map<const OpDef*, const char*> operations{
      {&ops::Add, "sum"},       {&ops::Subtract, "sub"},
      {&ops::Multiply, "prod"}, {&ops::Divide, "div"},
      {&ops::Maximum, "max"},   {&ops::Minimum, "min"},
      {&ops::Power, "pow"},     {&ops::SquaredDifference, "squared_diff"}};
  static const std::map<const OpDef*, const char*> activations{
      {&ops::Relu, "ReLU"}, {&ops::Sigmoid, "Sigmoid"}, {&ops::Tanh, "TanH"},
      {&ops::Elu, "ELU"},   {&ops::Clamp, "Clamp"},     {&ops::Exp, "Exp"}};
  static const std::map<const OpDef*, MaybeLayer (*)(const Node&)> others{
      {&ops::Convolution, convolution},
      {&ops::GroupConvolution, convolution},
      {&ops::ConvolutionBackpropData, convolution},
      {&ops::GroupConvolutionBackpropData, convolution},
      {&ops::MaxPool, pooling},
      {&ops::AvgPool, pooling},
      {&ops::MatMul, product},
      {&ops::PRelu, leaky},
      {&ops::Slice, crop},
      {&ops::Pad, pad},
      {&ops::Interpolate, resize}};
  const OpDef* op = &node.op();
  if (operations.contains(op)) return arithmetic(node, operations.at(op));
  if (activations.contains(op))
    return Layer{activations.at(op), node.inputs(), data_of(*op, node.attrs())};
  if (others.contains(op)) return others.at(op)(node);
  if (op->traits.reshapes) {
    return Layer{"Reshape", {node.input(0)}, {"dim", list(node.output()->shape().to_ints())}};
  }
  if (const auto order = transpose_order(&node))
    return Layer{"Permute", {node.input(0)}, {"order", list(*order)}};
  if (node.is(ops::Concat)) return along_axis(node, "Concat");
  if (node.is(ops::Softmax)) return along_axis(node, "SoftMax");
  if (!node.is(ops::DetectionOutput)) return {};
  Strings data = data_of(*op, node.attrs());
  data.insert(data.end(), {"num_classes", text(count_classes(node))});
  return Layer{"DetectionOutput", node.inputs(), data};
}

Value* add_layer(Builder& builder, const Layer& layer, const ValueType& type) {
  Values inputs = layer.inputs;
  for (Value*& input : inputs) {
    if (!input->constant()) continue;
    // Eltwise broadcasts only between equal ranks.
    Ints dims = input->constant()->dims();
    if (layer.type == "Eltwise") dims.insert(dims.begin(), type.shape.rank() - dims.size(), 1);
    const Constant contents = input->constant()->reshaped(dims);
    input = add_layer(builder, {"Const", {}, {}, {{"custom", contents}}}, ValueType::of(contents));
  }
  Strings names;
  for (const auto& [name, blob] : layer.blobs) {
    names.push_back(name);
    inputs.push_back(builder.constant(blob));
  }
  Attributes attrs = parameter_attributes(type);
  attrs.set({layer::type, layer.type}).set({layer::data, layer.data}).set({layer::blobs, names});
  return builder.op(legacy_layer(), inputs, attrs);
}

void replace_by_layer(Graph& graph, Node& node) {
  const auto is_tensor = [](const Value* x) {
    return x->element() == f32 && x->shape().is_static() && x->rank() > 0;
  };
  MaybeLayer layer =
      is_tensor(node.output()) && is_tensor(node.input(0)) ? layer_for(node) : std::nullopt;
  require(layer.has_value(), "IR v7 has no layer that does this; write IR v10, or cut it off");
  Value* output = node.output();
  if (layer->type == "FullyConnected" || layer->type.ends_with("onvolution")) {
    if (const std::optional<Bias> bias = bias_after(output, 1)) {
      layer->blobs.emplace_back("biases", floats(bias->numbers));
      output = bias->sum->output();
    }
  }
  Builder builder(graph, &node);
  builder.name = output->producer()->name;
  graph.replace(output, add_layer(builder, *layer, output->type()));
}

}  // namespace

const OpDef& legacy_layer() {
  static const OpDef op = [] {
    OpDef typed = ops::Parameter;
    typed.name = "layer";
    typed.inputs = {0, Arity::any};
    typed.traits = {.impure = true};
    typed.backend_attrs.insert(typed.backend_attrs.end(), {layer::type, layer::data, layer::blobs});
    return typed;
  }();
  return op;
}

void lower_to_v7(Graph& graph, bool as_halves) {
  fix_shapes(graph, 7);
  rewrite(graph, v7_spelling_rules());
  const auto is_used = [](const Value* output) { return !output->uses().empty(); };
  for (Node& node : graph.nodes()) {
    if (node.inputs().empty() || node.is(ops::Result)) continue;
    // An Add that has become a bias has no uses left.
    if (!node.op().traits.has_effect && std::ranges::none_of(node.outputs(), is_used)) continue;
    with_context([&] { replace_by_layer(graph, node); }, "{}", node);
  }
  remove_dead_nodes(graph);
  for (const Node* parameter : graph.parameters()) {
    require(is_used(parameter->output()), "IR v7 would take the unused input '{}' for an output",
            parameter->name);
  }
  // Only a tensor that no layer reads is an output.
  name_layers_after_outputs(
      graph, [](const Value* value) { return value->uses().size() > 1 || value->constant(); },
      [](Builder& builder, Value* value) {
        return add_layer(builder, power(value, 1, 0), value->type());
      });
  remove_dead_nodes(graph);
  for (Node& node : graph.nodes()) {
    if (!as_halves || !node.is(ops::Const)) continue;
    with_context([&] { graph.set_attrs(&node, {{attr::value, as_f16(node[attr::value])}}); }, "{}",
                 node);
  }
}

}  // namespace decant::openvino
