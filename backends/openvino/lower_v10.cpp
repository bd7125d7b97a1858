// The op sets of OpenVINO 2021.4. An older revision of an op is a copy of its definition with
// another op set and fewer attributes, which no registry lists.

#include <algorithm>
#include <array>
#include <cmath>

#include "decant/backends/openvino/lowering.h"
#include "decant/ir/convert.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/sampling.h"
#include "decant/ir/ops/ssd.h"
#include "decant/ir/ops/state.h"
#include "decant/ir/ops/suppression.h"
#include "decant/passes/optimize.h"

namespace decant::openvino {
namespace {

using enum ElementType;

constexpr int last_opset = 7;

constexpr Attr<Ints> begin_mask{"begin_mask"};
constexpr Attr<Ints> end_mask{"end_mask"};
constexpr Attr<int64_t> num_classes{"num_classes"};

OpDef revision(OpDef op, int opset, std::initializer_list<std::string_view> lacking = {}) {
  op.opset = opset;
  for (AttrSpec& spec : op.backend_attrs) {
    if (std::ranges::count(lacking, spec.name) > 0) spec = spec.since(AttrSpec::never);
  }
  return op;
}

Exprs rebuilt(const OpDef& op, const Exprs& inputs, const Attributes& attrs) {
  return build_all(op, Operands(inputs.begin(), inputs.end()), attrs);
}

/// Before opset 8 an index cannot count from the back.
Expr not_negative(Expr indices, Expr data, Expr axis) {
  const std::optional<Dims>& known = indices->type().values;
  const auto is_place = [](const Dim& index) { return index.bounds().min >= 0; };
  if (known && std::ranges::all_of(*known, is_place)) return indices;
  return from_front(indices, cast(as_scalar(gather(shape_of(data), axis, 0)), indices.type()));
}

Exprs gather_1(const Node& node, Exprs in) {
  static const OpDef plain = revision(ops::Gather, 1, {attr::batch_dims.name});
  static const OpDef by_batch = revision(ops::Gather, 7);
  in[1] = not_negative(in[1], in[0], in[2]);
  return rebuilt(node[attr::batch_dims] == 0 ? plain : by_batch, in, node.attrs());
}

Exprs gather_nd_5(const Node& node, const Exprs& in) {
  static const OpDef op = revision(ops::GatherND, 5);
  return node[attr::batch_dims] <= 1 ? rebuilt(op, in, node.attrs()) : Exprs{};
}

Exprs scatter_elements_3(const Node& node, Exprs in) {
  static const OpDef op = revision(ops::ScatterElementsUpdate, 3, {attr::reduction.name});
  if (node[attr::reduction] != ScatterReduction::none) return {};
  in[1] = not_negative(in[1], in[0], in[3]);
  return rebuilt(op, in, node.attrs());
}

Exprs softmax_1(const Node& node, const Exprs& in) {
  static const OpDef op = revision(ops::Softmax, 1);
  return rebuilt(op, in, {{attr::axis, normalize_axis(node[attr::axis], in[0].rank())}});
}

/// With a begin, an end and a stride for every axis, StridedSlice is a Slice.
Expr strided_slice_1(const Node&, const Exprs& in) {
  static const OpDef op = [] {
    OpDef strided = revision(ops::Slice, 1);
    strided.name = strided.ir_name = "StridedSlice";
    strided.backend_attrs = {begin_mask, end_mask};
    return strided;
  }();
  const int64_t rank = in[0].rank();
  const std::optional<Ints> axes =
      in.size() > 4 ? in[4]->ints() : iota(0, fixed_size(in[1], 0, "the number of axes"));
  if (!axes) return {};
  const auto per_axis = [&](Expr given, int64_t otherwise) {
    Operands entries(rank, otherwise);
    const Expr moderate = maximum(minimum(cast(given, i64), INT32_MAX), -INT32_MAX);
    for (int64_t i = 0; i < std::ssize(*axes); ++i) {
      entries[normalize_axis((*axes)[i], rank)] = gather(moderate, Ints{i}, 0);
    }
    return vector_of(given.region(), entries);
  };
  return build(op, {in[0], per_axis(in[1], 0), per_axis(in[2], INT32_MAX), per_axis(in[3], 1)},
               {{begin_mask, Ints(rank)}, {end_mask, Ints(rank)}});
}

Exprs pad_1(const Node& node, const Exprs& in) {
  static const OpDef op = revision(ops::Pad, 1);
  const std::optional<Ints> before = in[1]->ints();
  const std::optional<Ints> after = in[2]->ints();
  if (!before || !after) return {};
  if (std::ranges::min(*before) >= 0 && std::ranges::min(*after) >= 0) {
    return rebuilt(op, in, node.attrs());
  }
  if (node[attr::pad_mode] != PadMode::constant) return {};
  const Expr padded = build(
      ops::Pad, {in[0], maximum(in[1], 0), maximum(in[2], 0), in.size() > 3 ? in[3] : Expr()});
  const Expr begin = maximum(cast(in[1], i64) * -1, 0);
  return {build(ops::Slice, {padded, begin, begin + node.output()->shape().to_ints(),
                             Ints(before->size(), 1)})};
}

/// Before `ceil_torch`, a pool rounds either up or down on all axes.
Exprs pool_1(const Node& node, const Exprs& in) {
  static const OpDef average = revision(ops::AvgPool, 1);
  static const OpDef largest = [] {
    OpDef op = revision(ops::MaxPool, 1,
                        {attr::dilations.name, attr::index_element_type.name, attr::axis.name});
    op.infer = [](const Inference& given) { return ValueTypes{ops::MaxPool.infer(given)[0]}; };
    return op;
  }();
  const Ints& dilations = node[attr::dilations];
  if (std::ranges::count(dilations, 1) < std::ssize(dilations)) return {};
  if (node.is(ops::MaxPool) && !node.output(1)->uses().empty()) return {};
  Attributes attrs = node.attrs();
  for (const Rounding rounding : {Rounding::floor, Rounding::ceil}) {
    attrs.set({attr::rounding_type, rounding});
    Exprs pooled = rebuilt(node.is(ops::MaxPool) ? largest : average, in, attrs);
    pooled.resize(node.outputs().size());
    if (pooled[0].shape() == node.output()->shape()) return pooled;
  }
  return {};
}

/// It takes both the sizes and the scales, and uses one of them.
Expr interpolate_4(const Node& node, const Exprs& in) {
  static const OpDef op = [] {
    OpDef both = revision(ops::Interpolate, 4);
    both.inputs = {4};
    both.traits.impure = true;  // Its `evaluate` takes other inputs, so it is not folded.
    both.infer = [](const Inference& given) {
      const bool by_sizes = given.attrs[attr::shape_calculation_mode] == ShapeCalculation::sizes;
      const std::array used{&given[0], &given[by_sizes ? 1 : 2], &given[3]};
      return ops::Interpolate.infer({given.attrs, used});
    };
    return both;
  }();
  if (node[attr::interpolate_mode] > InterpolateMode::cubic) return {};
  if (!node.output()->shape().is_static()) return {};
  Region& region = in[0].region();
  const Expr axes = from_front(in.size() > 2 ? in[2] : all_axes(in[0]), in[0].rank());
  const Expr sizes = gather(region.ints(node.output()->shape().to_ints()), axes, 0);
  const Expr scales = node[attr::shape_calculation_mode] == ShapeCalculation::scales
                          ? cast(in[1], f32)
                          : cast(sizes, f32) / cast(gather(shape_of(in[0]), axes, 0), f32);
  Attributes attrs = node.attrs();
  attrs.set({attr::pads_begin, Ints(in[0].rank())}).set({attr::pads_end, Ints(in[0].rank())});
  return build(op, {in[0], sizes, scales, axes}, attrs);
}

Exprs detection_output_1(const Node& node, const Exprs& in) {
  static const OpDef op = [] {
    OpDef counted = revision(ops::DetectionOutput, 1);
    counted.backend_attrs.emplace_back(num_classes);
    return counted;
  }();
  return rebuilt(op, in, Attributes(node.attrs()).set({num_classes, count_classes(node)}));
}

Exprs deformable_convolution_1(const Node& node, const Exprs& in) {
  static const OpDef op =
      revision(ops::DeformableConvolution, 1, {attr::bilinear_interpolation_pad.name});
  const bool is_plain = in.size() == 3 && !node[attr::bilinear_interpolation_pad];
  return is_plain ? rebuilt(op, in, node.attrs()) : Exprs{};
}

Expr is_infinite(const Node& node, const Exprs& in) {
  const Expr never = in[0] > INFINITY;
  return (node[attr::detect_positive] ? equal(in[0], INFINITY) : never) |
         (node[attr::detect_negative] ? equal(in[0], -INFINITY) : never);
}

/// For an op whose inputs and meaning have not changed.
Rule renumbering(const OpDef& op, const OpDef& older) {
  return lowering(op, [&older](const Node& node, const Exprs& in) {
    return in.empty() ? Exprs{} : rebuilt(older, in, node.attrs());
  });
}

std::vector<Rule> v10_rules() {
  using In = const Exprs&;
  static const OpDef top_k = revision(ops::TopK, 3, {attr::stable.name});
  static const OpDef suppression = revision(ops::NonMaxSuppression, 5);
  static const OpDef read_value =
      revision(ops::ReadValue, 6, {attr::variable_type.name, attr::variable_shape.name});
  return {
      constant_folding({}),
      attention_spelled_out(),
      renumbering(ops::TopK, top_k),
      renumbering(ops::NonMaxSuppression, suppression),
      renumbering(ops::ReadValue, read_value),
      lowering(ops::Gather, gather_1),
      lowering(ops::GatherND, gather_nd_5),
      lowering(ops::ScatterElementsUpdate, scatter_elements_3),
      lowering(ops::Softmax, softmax_1),
      lowering(ops::Slice, strided_slice_1),
      lowering(ops::Pad, pad_1),
      lowering(ops::MaxPool, pool_1),
      lowering(ops::AvgPool, pool_1),
      lowering(ops::Interpolate, interpolate_4),
      lowering(ops::DetectionOutput, detection_output_1),
      lowering(ops::DeformableConvolution, deformable_convolution_1),
      lowering(ops::IsInf, is_infinite),
      lowering(ops::IsNaN, [](const Node&, In in) { return binary(ops::NotEqual, in[0], in[0]); }),
      lowering(ops::IsFinite, [](const Node&, In in) { return abs(in[0]) < INFINITY; }),
      lowering(ops::SoftSign, [](const Node&, In in) { return in[0] / (abs(in[0]) + 1); }),
  };
}

void require_old_ops(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    require(opset_for(node) <= last_opset && !node.is(ops::ReadValue),
            "{}: OpenVINO 2021 has no op that does this; write IR v11, or cut it off", node);
    for (const Attribute& attribute : node.attrs()) {
      if (const Body* body = std::get_if<Body>(&attribute.value)) require_old_ops(**body);
    }
  }
}

}  // namespace

int64_t count_classes(const Node& detection_output) {
  const bool is_normalized = detection_output[Attr<bool>{"normalized"}];
  const int64_t priors = detection_output.input(2)->shape()[2].value() / (is_normalized ? 4 : 5);
  return detection_output.input(1)->shape()[1].value() / std::max<int64_t>(priors, 1);
}

void lower_to_v10(Graph& graph) {
  rewrite_with_bodies(graph, v10_rules());
  require_old_ops(graph);
  // The runtime drops a Convert that does nothing, and the output's name with it.
  const auto may_vanish = [](const Value* value) {
    const Node& node = *value->producer();
    return node.is(ops::Const) ||
           (node.is(ops::Convert) && node.input(0)->element() == value->element());
  };
  name_layers_after_outputs(graph, may_vanish, [](Builder& builder, Value* value) {
    return builder.op(value->element() == boolean ? ops::LogicalOr : ops::Maximum, {value, value});
  });
}

}  // namespace decant::openvino
