#include <algorithm>

#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/shapes.h"
#include "decant/passes/optimize.h"
#include "decant/passes/patterns.h"
#include "decant/passes/reorder.h"

namespace decant {
namespace {

bool has_shape_of(const Node& node, const Value* value) {
  return value->shape().has_rank() && node.output()->shape() == value->shape();
}

/// For ops that cannot reorder elements without changing the shape.
Value* drop_if_same_shape(Builder&, Node& node) {
  return has_shape_of(node, node.input(0)) ? node.input(0) : nullptr;
}

Value* drop_same_type_convert(Builder&, Node& node) {
  return node.input(0)->element() == node.output()->element() ? node.input(0) : nullptr;
}

Value* drop_lone_concat(Builder&, Node& node) {
  return node.inputs().size() == 1 ? node.input(0) : nullptr;
}

bool all_equal(const std::optional<Ints>& numbers, int64_t number) {
  return numbers && std::ranges::count(*numbers, number) == std::ssize(*numbers);
}

Value* drop_whole_slice(Builder& builder, Node& node) {
  return all_equal(node.input(3)->ints(), 1) ? drop_if_same_shape(builder, node) : nullptr;
}

Value* drop_empty_pad(Builder&, Node& node) {
  const bool empty = all_equal(node.input(1)->ints(), 0) && all_equal(node.input(2)->ints(), 0);
  return empty ? node.input(0) : nullptr;
}

template <int neutral>
Value* drop_neutral_operand(Builder&, Node& node) {
  const auto [x, operand] = split_constant(&node);
  return x && operand->scalar() == neutral && has_shape_of(node, x) ? x : nullptr;
}

Value* square_by_multiplying(Builder& builder, Node& node) {
  Value* x = node.input(0);
  return node.input(1)->scalar() == 2 && has_shape_of(node, x) ? builder.multiply(x, x) : nullptr;
}

/// Writes a computed target shape as a constant, with 0 for each size that stays on its axis. That
/// removes the shape arithmetic, and fixes no dynamic axis.
Value* fix_reshape_target(Builder& builder, Node& node) {
  Value* data = node.input(0);
  const std::optional<Dims>& computed = node.input(1)->type().values;
  if (node.input(1)->constant() || !computed || !data->shape().has_rank()) return nullptr;

  Ints target;
  bool guessed_free_axis = false;
  for (const Dim& size : *computed) {
    const int64_t axis = std::ssize(target);
    if (size == 0 && !node[attr::special_zero]) return nullptr;
    if (size.is_static()) {
      target.push_back(size.value());
    } else if (axis < data->rank() && size == data->shape()[axis]) {
      target.push_back(0);
    } else {
      if (size.bounds().min < 0) return nullptr;
      guessed_free_axis = true;
      target.push_back(-1);
    }
  }
  // Beside a size that may be 0 at run time, -1 would no longer tell what the model gave.
  if (std::ranges::count(target, -1) > 1 || (guessed_free_axis && contains(target, 0))) {
    return nullptr;
  }
  return builder.reshape(data, target);
}

Value* merge_reshapes(Builder& builder, Node& node) {
  const Node* inner = node.input(0)->producer();
  const std::optional<Ints> target = node.input(1)->ints();
  if (!inner->op().traits.reshapes || !target || contains(*target, 0)) return nullptr;
  return builder.op(ops::Reshape, {inner->input(0), node.input(1)});
}

Value* merge_transposes(Builder& builder, Node& node) {
  const std::optional<Ints> order = transpose_order(&node);
  if (!order) return nullptr;
  if (std::ranges::is_sorted(*order)) return node.input(0);
  const Node* inner = node.input(0)->producer();
  const std::optional<Ints> inner_order = transpose_order(inner);
  if (!inner_order) return nullptr;
  return builder.transpose(inner->input(0), compose_orders(*inner_order, *order));
}

Value* absorb_transposes(Builder& builder, Node& node) {
  Values inputs = node.inputs();
  Attributes attrs = node.attrs();
  for (size_t side = 0; side < 2; ++side) {
    const Node* producer = inputs[side]->producer();
    if (!swaps_last_axes(transpose_order(producer))) continue;
    const Attr<bool>& flag = side == 0 ? attr::transpose_a : attr::transpose_b;
    inputs[side] = producer->input(0);
    attrs.set({flag, !node[flag]});
  }
  return inputs == node.inputs() ? nullptr : builder.op(ops::MatMul, inputs, attrs);
}

/// Not for pools: their padding is not zeros.
Value* absorb_zero_pad(Builder& builder, Node& node) {
  const Node* pad = made_only_by(node.input(0), ops::Pad);
  if (!pad || (*pad)[attr::pad_mode] != PadMode::constant) return nullptr;
  if (pad->inputs().size() > 3 && pad->input(3)->scalar() != 0) return nullptr;
  if (node[attr::auto_pad] != AutoPad::explicit_pads) return nullptr;

  Attributes attrs = node.attrs();
  for (const auto& [input, key] : {std::pair(1, attr::pads_begin), std::pair(2, attr::pads_end)}) {
    const std::optional<Ints> added = pad->input(input)->ints();
    if (!added || added->size() < 3 || std::ranges::min(*added) < 0) return nullptr;
    if ((*added)[0] != 0 || (*added)[1] != 0) return nullptr;
    Ints total(added->begin() + 2, added->end());
    for (size_t axis = 0; axis < node[key].size(); ++axis) {
      if (node[key][axis] < 0) return nullptr;
      total[axis] += node[key][axis];
    }
    attrs.set({key, total});
  }
  return builder.op(node.op(), {pad->input(0), node.input(1)}, attrs);
}

}  // namespace

std::vector<Rule> simplifying_rules() {
  return {
      {ops::Convert, drop_same_type_convert},   {ops::Broadcast, drop_if_same_shape},
      {ops::Tile, drop_if_same_shape},          {ops::Reshape, drop_if_same_shape},
      {ops::Reshape, fix_reshape_target},       {ops::Reshape, merge_reshapes},
      {ops::Transpose, merge_transposes},       {ops::Concat, drop_lone_concat},
      {ops::Slice, drop_whole_slice},           {ops::Pad, drop_empty_pad},
      {ops::Add, drop_neutral_operand<0>},      {ops::Subtract, drop_neutral_operand<0>},
      {ops::Multiply, drop_neutral_operand<1>}, {ops::Divide, drop_neutral_operand<1>},
      {ops::Power, drop_neutral_operand<1>},    {ops::Power, square_by_multiplying},
      {ops::MatMul, absorb_transposes},         {ops::Convolution, absorb_zero_pad},
      {ops::GroupConvolution, absorb_zero_pad},
  };
}

}  // namespace decant
