#include "decant/passes/patterns.h"

#include <algorithm>
#include <cmath>

#include "decant/ir/convert.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"

namespace decant {

Node* made_by(const Value* value, const OpDef& op) {
  return value && value->producer()->is(op) ? value->producer() : nullptr;
}

Node* made_only_by(const Value* value, const OpDef& op) {
  return value && value->uses().size() == 1 ? made_by(value, op) : nullptr;
}

Value* other_input(const Node* node, const Value* one) {
  if (!node) return nullptr;
  if (node->input(0) == one) return node->input(1);
  return node->input(1) == one ? node->input(0) : nullptr;
}

WithConstant split_constant(const Node* node) {
  if (!node) return {};
  if (node->input(1)->constant()) return {node->input(0), node->input(1)};
  if (node->op().traits.commutative && node->input(0)->constant()) {
    return {node->input(1), node->input(0)};
  }
  return {};
}

bool is_about(double a, double b) { return std::abs(a - b) <= 1e-6 * std::abs(b); }

bool is_about(const Value* value, double number) {
  const std::optional<double> scalar = value ? value->scalar() : std::nullopt;
  return scalar && is_about(*scalar, number);
}

Scaled strip_scale(Value* value) {
  Scaled scaled{value};
  while (is_float(value->element())) {
    const Node* quotient = made_only_by(scaled.base, ops::Divide);
    const auto [base, constant] =
        split_constant(quotient ? quotient : made_only_by(scaled.base, ops::Multiply));
    const std::optional<double> number = base ? constant->scalar() : std::nullopt;
    if (!number || !base->shape().has_rank() || constant->rank() > base->rank()) break;
    scaled = {base, quotient ? scaled.factor / *number : scaled.factor * *number};
  }
  return scaled;
}

std::optional<Reals> per_channel(const Value* operand, int64_t rank, int64_t axis,
                                 int64_t channels) {
  const Constant& constant = *operand->constant();
  const int64_t missing_axes = rank - constant.rank();
  if (missing_axes < 0) return std::nullopt;
  if (constant.size() == 1) return Reals(channels, to_real(constant.load()));
  axis -= missing_axes;
  if (axis < 0 || constant.dims()[axis] != channels || constant.size() != channels) {
    return std::nullopt;
  }
  return to_vector<double>(constant.load());
}

Value* channel_constant(Builder& builder, const Reals& numbers, const Value* x, int64_t axis) {
  Ints dims(x->rank(), 1);
  dims[axis] = std::ssize(numbers);
  return builder.constant(convert(Tensor::of(dims, numbers), x->element()));
}

std::optional<Bias> bias_after(const Value* value, int64_t axis) {
  if (value->uses().size() != 1 || !value->shape().has_rank()) return std::nullopt;
  const Node* sum = value->uses()[0].node;
  const Dim& channels = value->shape()[axis];
  if (!sum->is(ops::Add) || !channels.is_static()) return std::nullopt;
  const auto [x, operand] = split_constant(sum);
  if (x != value) return std::nullopt;
  const std::optional<Reals> numbers = per_channel(operand, value->rank(), axis, channels.value());
  return numbers ? std::optional(Bias{sum, *numbers}) : std::nullopt;
}

std::optional<Ints> transpose_order(const Node* node) {
  if (!node || !node->is(ops::Transpose)) return std::nullopt;
  const std::optional<Ints> order = node->input(1)->ints();
  if (!order || order->empty()) return std::nullopt;
  return normalize_axes(*order, std::ssize(*order));
}

bool swaps_last_axes(std::optional<Ints> order) {
  if (!order || order->size() < 2) return false;
  std::iter_swap(order->end() - 2, order->end() - 1);
  return std::ranges::is_sorted(*order);
}

bool is_absorbed_by_product(const Node& transpose) {
  return swaps_last_axes(transpose_order(&transpose)) &&
         std::ranges::any_of(transpose.output()->uses(),
                             [](const Use& use) { return use.node->is(ops::MatMul); });
}

std::optional<Ints> sorted_axes(const Node* node) {
  if (!node || !node->input(0)->shape().has_rank()) return std::nullopt;
  const std::optional<Ints> given = node->input(1)->ints();
  if (!given) return std::nullopt;
  Ints axes = normalize_axes(*given, node->input(0)->rank());
  std::ranges::sort(axes);
  return axes;
}

}  // namespace decant
