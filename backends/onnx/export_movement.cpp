// Ops that shape, move and index, and those that run bodies.

#include <algorithm>

#include "decant/backends/onnx/emitter.h"
#include "decant/ir/ops/control_flow.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/shapes.h"

namespace decant::onnx {
namespace {

using enum ElementType;

Name data(Emitter& to, const Node& node) { return to.name_of(node.input(0)); }

Name optional_vector(Emitter& to, const Node& node, size_t input) {
  return input < node.inputs().size() ? to.as_vector(node.input(input)) : "";
}

/// For an op that takes data and a list of integers.
Exporter with_list(const OpDef& op, std::string_view name) {
  return {&op, [name](Emitter& to, const Node& node) {
            return to.op(name, {data(to, node), to.as_vector(node.input(1))});
          }};
}

Name shape_of(Emitter& to, const Node& node) {
  return to.cast(to.op("Shape", {data(to, node)}), i64, node.output()->element());
}

Name reshape(Emitter& to, const Node& node) {
  const std::optional<Ints> target = node.input(1)->ints();
  const bool allows_zero = !node[attr::special_zero] && (!target || contains(*target, 0));
  return to.op("Reshape", {data(to, node), to.as_vector(node.input(1))},
               {{"allowzero", int64_t{allows_zero}}});
}

Name squeeze(Emitter& to, const Node& node) {
  const bool names_axes = node.inputs().size() > 1 && node.input(1)->shape() != Shape{0};
  return to.op("Squeeze", {data(to, node), names_axes ? to.as_vector(node.input(1)) : ""});
}

Name range(Emitter& to, const Node& node) {
  const ElementType type = node.output()->element();
  const bool is_real =
      is_float(type) || std::ranges::any_of(node.inputs(), is_float, &Value::element);
  ElementType counted = is_real ? f32 : i64;
  if (type == f64 || (type == i32 && !is_real)) counted = type;
  Names bounds;
  for (const Value* input : node.inputs()) {
    bounds.push_back(to.as_scalar(input, counted));
  }
  return to.cast(to.op("Range", bounds), counted, type);
}

Name transpose(Emitter& to, const Node& node) {
  const Ints order = constant_input(node, 1, "order");
  if (order.empty()) return to.op("Transpose", {data(to, node)});
  return to.transpose(data(to, node), normalize_axes(order, std::ssize(order)));
}

Name concat(Emitter& to, const Node& node) {
  Names parts;
  for (const Value* input : node.inputs()) {
    parts.push_back(to.name_of(input));
  }
  return to.op("Concat", parts, {{"axis", node[attr::axis]}});
}

Names split(Emitter& to, const Node& node) {
  return to.emit("Split", {data(to, node), to.as_vector(node.input(2))},
                 {{"axis", constant_input(node, 1, "axis").at(0)}}, node.outputs().size());
}

Name slice(Emitter& to, const Node& node) {
  return to.op("Slice", {data(to, node), to.as_vector(node.input(1)), to.as_vector(node.input(2)),
                         optional_vector(to, node, 4), to.as_vector(node.input(3))});
}

Name pad(Emitter& to, const Node& node) {
  std::optional<Ints> before = node.input(1)->ints();
  const std::optional<Ints> after = node.input(2)->ints();
  Name pads;
  if (before && after) {
    before->insert(before->end(), after->begin(), after->end());
    pads = to.ints(*before);
  } else {
    pads =
        to.op("Concat", {to.as_vector(node.input(1)), to.as_vector(node.input(2))}, {{"axis", 0}});
  }
  const Name value =
      node.inputs().size() > 3 ? to.as_scalar(node.input(3), node.output()->element()) : "";
  const std::string mode = AttrSpec(attr::pad_mode).print(node.attrs().at(attr::pad_mode.name));
  return to.op("Pad", {data(to, node), pads, value}, {{"mode", mode}});
}

/// ONNX takes one repeat for each axis, no more and no fewer.
Name tile(Emitter& to, const Node& node) {
  Name x = data(to, node);
  Name repeats = to.as_vector(node.input(1));
  if (node.input(0)->shape().has_rank() && node.input(1)->shape().is_static()) {
    const int64_t surplus = element_count(node.input(1)->shape().to_ints()) - node.input(0)->rank();
    if (surplus > 0) x = to.op("Unsqueeze", {x, to.ints(iota(0, surplus))});
    if (surplus < 0)
      repeats = to.op("Concat", {to.ints(Ints(-surplus, 1)), repeats}, {{"axis", 0}});
  }
  return to.op("Tile", {x, repeats});
}

Name indices(Emitter& to, const Node& node) { return to.as(node.input(1), i64); }

Name gather(Emitter& to, const Node& node) {
  return to.op("Gather", {data(to, node), indices(to, node)},
               {{"axis", constant_input(node, 2, "axis").at(0)}});
}

Name gather_elements(Emitter& to, const Node& node) {
  return to.op("GatherElements", {data(to, node), indices(to, node)}, {{"axis", node[attr::axis]}});
}

Name gather_nd(Emitter& to, const Node& node) {
  return to.op("GatherND", {data(to, node), indices(to, node)},
               {{"batch_dims", node[attr::batch_dims]}});
}

Name scatter(Emitter& to, const Node& node) {
  constexpr const char* reductions[] = {"none", "add", "mul", "min", "max"};
  Settings settings{{"reduction", reductions[static_cast<int>(node[attr::reduction])]}};
  const bool by_axis = node.is(ops::ScatterElementsUpdate);
  if (by_axis) settings.push_back({"axis", constant_input(node, 3, "axis").at(0)});
  return to.op(by_axis ? "ScatterElements" : "ScatterND",
               {data(to, node), indices(to, node), to.name_of(node.input(2))}, settings);
}

Name non_zero(Emitter& to, const Node& node) {
  const Value* x = node.input(0);
  const Name tensor = x->shape() == Shape() ? to.as_vector(x, x->element()) : to.name_of(x);
  return to.cast(to.op("NonZero", {tensor}), i64, node.output()->element());
}

Names names_of(Emitter& to, std::span<Value* const> values) {
  Names names;
  for (const Value* value : values) {
    names.push_back(to.name_of(value));
  }
  return names;
}

Names branch(Emitter& to, const Node& node) {
  const auto nested = [&](const Graph& body, bool is_then) {
    const size_t count = body.parameters().size();
    return NestedGraph{&body,
                       names_of(to, branch_arguments<Value*>(node.inputs(), count, is_then))};
  };
  return to.emit("If", {data(to, node)},
                 {{"then_branch", nested(*node[attr::then_body], true)},
                  {"else_branch", nested(*node[attr::else_body], false)}},
                 node.outputs().size());
}

Names loop(Emitter& to, const Node& node) {
  const std::optional<Ints> known = node.input(0)->ints();
  Name trips = known && known->at(0) < 0 ? "" : to.as_scalar(node.input(0), i64);
  if (!known) {
    const Name is_endless = to.op("Less", {trips, to.scalar(0, i64)});
    trips = to.op("Where", {is_endless, to.constant(Tensor::of({}, Ints{INT64_MAX})), trips});
  }
  const int64_t carried = node[attr::carried];
  const Names given = names_of(to, std::span(node.inputs()).subspan(2));
  Names inputs{trips, to.as_scalar(node.input(1), boolean)};
  inputs.insert(inputs.end(), given.begin(), given.begin() + carried);
  Names arguments(1 + carried);
  arguments.insert(arguments.end(), given.begin() + carried, given.end());
  return to.emit("Loop", inputs, {{"body", NestedGraph{node[attr::body].get(), arguments, true}}},
                 node.outputs().size());
}

}  // namespace

Exporters movement_exporters() {
  return {
      with_list(ops::Unsqueeze, "Unsqueeze"),
      with_list(ops::Broadcast, "Expand"),
      {&ops::ShapeOf, shape_of},
      {&ops::Reshape, reshape},
      {&ops::Squeeze, squeeze},
      {&ops::Range, range},
      {&ops::Transpose, transpose},
      {&ops::Concat, concat},
      {&ops::VariadicSplit, split},
      {&ops::Slice, slice},
      {&ops::Pad, pad},
      {&ops::Tile, tile},
      {&ops::Gather, gather},
      {&ops::GatherElements, gather_elements},
      {&ops::GatherND, gather_nd},
      {&ops::ScatterElementsUpdate, scatter},
      {&ops::ScatterNDUpdate, scatter},
      {&ops::NonZero, non_zero},
      {&ops::If, branch},
      {&ops::Loop, loop},
  };
}

}  // namespace decant::onnx
