#include "decant/passes/reorder.h"

#include <algorithm>

#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/shapes.h"

namespace decant {
namespace {

Ints without(Ints axes, const Ints& dropped) {
  std::erase_if(axes, [&](int64_t axis) { return contains(dropped, axis); });
  return axes;
}

Ints picked(const Ints& list, const Ints& positions) {
  Ints chosen;
  for (const int64_t position : positions) {
    chosen.push_back(list[position]);
  }
  return chosen;
}

bool is_reduction(const Node& node) {
  return node.op().name.starts_with("Reduce") && node.attrs().has(attr::keep_dims);
}

/// The position of the input that names axes, for ops that have one. It may be left out.
std::optional<size_t> axes_input(const Node& node) {
  if (node.is(ops::Slice)) return 4;
  if (node.is(ops::Interpolate) || node.is(ops::Gather)) return 2;
  for (const OpDef* op :
       {&ops::VariadicSplit, &ops::CumSum, &ops::MVN, &ops::Squeeze, &ops::Unsqueeze}) {
    if (node.is(*op)) return 1;
  }
  return is_reduction(node) ? std::optional<size_t>(1) : std::nullopt;
}

/// The axes that the node names in its `axes_input`, if they are known.
std::optional<Ints> named_axes(const Node& node, int64_t rank) {
  const size_t input = *axes_input(node);
  if (input < node.inputs().size()) {
    const std::optional<Ints> axes = node.input(input)->ints();
    return axes && !axes->empty() ? std::optional(normalize_axes(*axes, rank)) : std::nullopt;
  }
  if (node.is(ops::Interpolate)) return iota(0, rank);
  if (!node.is(ops::Slice) || !node.input(1)->shape().is_static()) return std::nullopt;
  return iota(0, element_count(node.input(1)->shape().to_ints()));
}

bool has_axis_attribute(const Node& node) {
  return node.is(ops::Concat) || node.is(ops::Softmax) || node.is(ops::LogSoftmax) ||
         node.is(ops::TopK);
}

/// How many inputs after the data hold one number per axis.
size_t count_lists_by_axis(const Node& node) {
  if (node.is(ops::Pad)) return 2;
  return node.is(ops::Tile) && node.input(1)->shape() == Shape{node.input(0)->rank()} ? 1 : 0;
}

std::optional<Frame> frame_by_named_axes(const Node& node) {
  const int64_t rank = node.is(ops::Unsqueeze) ? node.output()->rank() : node.input(0)->rank();
  const std::optional<Ints> named = named_axes(node, rank);
  if (!named) return std::nullopt;
  if (node.is(ops::Gather) && (node.input(1)->rank() > 1 || node[attr::batch_dims] != 0)) {
    return std::nullopt;
  }
  const Ints all = iota(0, rank);
  const auto axes_of = [&](const Value* x) {
    return x->rank() < rank ? without(all, *named) : all;
  };
  return Frame{rank, {axes_of(node.input(0))}, axes_of(node.output())};
}

Value* transposed(Builder& builder, Value* x, const Ints& order) {
  return std::ranges::is_sorted(order) ? x : builder.transpose(x, order);
}

/// Gives an operand of lower rank the axes that it needs in order to broadcast as before.
Value* aligned(Builder& builder, Value* x, const Frame::Axes& axes, const Ints& frame_order) {
  if (product(x->shape().dims()) == 1) return x;
  const Ints places = picked(inverse_order(frame_order), axes);
  const Ints all = iota(0, std::ssize(frame_order));
  if (std::ranges::min(places) == std::ssize(all) - x->rank()) return x;
  return builder.unsqueeze(x, without(all, places));
}

void rename_axes(Builder& builder, const Node& node, const Ints& frame_order, Values& inputs) {
  const size_t input = *axes_input(node);
  Ints axes = picked(inverse_order(frame_order), *named_axes(node, std::ssize(frame_order)));
  if (node.is(ops::Interpolate) && !std::ranges::is_sorted(axes)) {
    Ints ascending = iota(0, std::ssize(axes));
    std::ranges::sort(ascending, {}, [&](int64_t i) { return axes[i]; });
    inputs[1] = builder.gather(inputs[1], builder.ints(ascending), 0);
  }
  if (!node.is(ops::Slice)) std::ranges::sort(axes);
  const bool is_scalar = input < inputs.size() && inputs[input]->rank() == 0;
  inputs.resize(std::max(inputs.size(), input + 1));
  inputs[input] = is_scalar ? builder.integer(axes[0]) : builder.ints(axes);
}

}  // namespace

Ints inverse_order(const Ints& order) {
  Ints inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    inverse[order[i]] = i;
  }
  return inverse;
}

Ints compose_orders(const Ints& first, const Ints& second) { return picked(first, second); }

bool moves_only_unit_axes(const Shape& shape, const Ints& order) {
  if (!shape.has_rank() || order.empty() || order[0] != 0) return false;
  Ints others = order;
  std::erase_if(others, [&](int64_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(others);
}

Ints Frame::narrow(const Ints& frame_order, const Axes& axes) {
  Ints order;
  for (const int64_t axis : frame_order) {
    if (contains(axes, axis)) order.push_back(std::ranges::find(axes, axis) - axes.begin());
  }
  return order;
}

Ints Frame::widen(const Ints& order, const Axes& axes) const {
  Ints frame_order = iota(0, rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    frame_order[axes[i]] = axes[order[i]];
  }
  return frame_order;
}

std::optional<Frame> frame_of(const Node& node) {
  const auto is_plain = [](const Value* x) {
    return x->shape().has_rank() && !is_object(x->element());
  };
  if (node.inputs().empty() || !std::ranges::all_of(node.inputs(), is_plain) ||
      !std::ranges::all_of(node.outputs(), is_plain)) {
    return std::nullopt;
  }
  if (node.op().traits.elementwise || node.is(ops::Concat)) {
    const int64_t rank = node.output()->rank();
    Frame frame{rank, {}, iota(0, rank)};
    for (const Value* input : node.inputs()) {
      frame.inputs.push_back(iota(rank - input->rank(), rank));
    }
    return frame;
  }
  if (axes_input(node)) return frame_by_named_axes(node);
  const Ints all = iota(0, node.input(0)->rank());
  if (node.is(ops::ShapeOf)) return Frame{std::ssize(all), {all}, std::nullopt};
  if (!has_axis_attribute(node) && count_lists_by_axis(node) == 0) return std::nullopt;
  return Frame{std::ssize(all), {all}, all};
}

Ints axes_worked_along(const Node& node, const Frame& frame) {
  if (has_axis_attribute(node)) return {normalize_axis(node[attr::axis], frame.rank)};
  return axes_input(node) ? *named_axes(node, frame.rank) : Ints{};
}

bool suits(const Node& node, const Ints& frame_order) {
  if (!node.is(ops::Interpolate) || frame_order.size() < 3) return true;
  // Devices resize the spatial axes of channels-first data.
  const Ints listed = *named_axes(node, std::ssize(frame_order));
  return std::ranges::all_of(std::span(frame_order).first(2), [&](int64_t axis) {
    return !contains(listed, axis) || node.input(0)->shape()[axis] == node.output()->shape()[axis];
  });
}

Values reordered(Builder& builder, const Node& node, const Frame& frame, const Ints& frame_order) {
  Values inputs = node.inputs();
  for (size_t i = 0; i < frame.inputs.size(); ++i) {
    inputs[i] = transposed(builder, inputs[i], Frame::narrow(frame_order, frame.inputs[i]));
    if (!node.op().traits.elementwise) continue;
    inputs[i] = aligned(builder, inputs[i], frame.inputs[i], frame_order);
  }
  for (size_t i = 1; i <= count_lists_by_axis(node); ++i) {
    inputs[i] = builder.gather(inputs[i], builder.ints(frame_order), 0);
  }
  if (axes_input(node)) rename_axes(builder, node, frame_order, inputs);
  const Ints places = inverse_order(frame_order);
  Attributes attrs = node.attrs();
  if (has_axis_attribute(node)) {
    attrs.set({attr::axis, places[normalize_axis(node[attr::axis], frame.rank)]});
  }

  Node* twin = builder.node(node.op(), inputs, attrs);
  twin->metadata = node.metadata;
  if (node.is(ops::ShapeOf)) return {builder.gather(twin->output(), builder.ints(places), 0)};
  Values outputs = twin->outputs();
  for (Value*& output : outputs) {
    output = transposed(builder, output, inverse_order(Frame::narrow(frame_order, *frame.outputs)));
  }
  return outputs;
}

bool is_stored(const Value* value) {
  // Convert, Subtract, Multiply and a Convert again make the longest chain in use.
  constexpr size_t most_nodes = 12;
  std::vector<const Value*> open{value};
  for (size_t next = 0; next < open.size(); ++next) {
    if (open[next]->constant()) continue;
    const Node& node = *open[next]->producer();
    if (!node.op().traits.elementwise || open.size() > most_nodes) return false;
    open.insert(open.end(), node.inputs().begin(), node.inputs().end());
  }
  return true;
}

}  // namespace decant
