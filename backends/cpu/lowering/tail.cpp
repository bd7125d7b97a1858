#include "decant/backends/cpu/lowering/tail.h"

#include <algorithm>
#include <cmath>

#include "decant/backends/cpu/lowering/elementwise.h"
#include "decant/ir/convert.h"

namespace decant::cpu {
namespace {

// One number for each index on `axis`, if `operand` is a constant that varies along no other.
std::optional<std::vector<float>> along_axis(const Value* operand, const Shape& shape,
                                             int64_t axis) {
  const Constant* constant = operand->constant();
  if (!constant || constant->rank() > shape.rank()) return std::nullopt;
  const int64_t count = shape[axis].value();
  const int64_t own_axis = axis - (shape.rank() - constant->rank());
  const bool fits =
      constant->size() == count && own_axis >= 0 && constant->dims()[own_axis] == count;
  if (!fits && constant->size() != 1) return std::nullopt;
  std::vector<float> numbers = to_vector<float>(constant->load());
  numbers.resize(count, fits ? 0 : numbers[0]);
  return numbers;
}

bool may_be_same_shape(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return false;
  return std::ranges::equal(a.dims(), b.dims(),
                            [](const Dim& x, const Dim& y) { return may_equal(x, y); });
}

}  // namespace

Tail::Tail(const Node& node, int64_t axis)
    : nodes{&node}, result(node.output()), axis(normalize_axis(axis, result->rank())) {}

Tail& Tail::take_affine(const Lowering& lowering) {
  const Shape shape = result->shape();
  while (const std::optional<Link> link = next_link(lowering, result)) {
    const std::optional<Binary> binary = link->instruction.binary;
    const bool operand_first = link->instruction.operand_first;
    if (!binary || link->instruction.unary.kind != UnaryKind::identity) break;
    const bool shifts = binary == Binary::add || (binary == Binary::subtract && !operand_first);
    const bool scales = binary == Binary::multiply || (binary == Binary::divide && !operand_first);
    std::optional<std::vector<float>> numbers =
        shifts || scales ? along_axis(link->operand, shape, axis) : std::nullopt;
    if (!numbers) break;
    for (float& number : *numbers) {
      number = binary == Binary::subtract ? -number
               : binary == Binary::divide ? 1 / number
                                          : number;
    }
    // An infinite factor cannot move into a sum, and a huge one might overflow there.
    const auto is_moderate = [](float number) { return std::abs(number) < 1e12f; };
    if (scales && !std::ranges::all_of(*numbers, is_moderate)) break;

    if (scales) scale.resize(numbers->size(), 1);
    if (shifts) bias.resize(numbers->size(), 0);
    for (size_t channel = 0; channel < numbers->size(); ++channel) {
      const float number = (*numbers)[channel];
      if (scales) scale[channel] *= number;
      if (!bias.empty()) bias[channel] = scales ? bias[channel] * number : bias[channel] + number;
    }
    nodes.push_back(link->node);
    result = link->node->output();
  }
  return *this;
}

Tail& Tail::take_addend(const Lowering& lowering) {
  const std::optional<Link> link = next_link(lowering, result);
  if (link && link->instruction.binary == Binary::add &&
      may_be_same_shape(link->operand->shape(), result->shape())) {
    addend = link->operand;
    nodes.push_back(link->node);
    result = link->node->output();
  }
  return *this;
}

Tail& Tail::take_activation(const Lowering& lowering) {
  // Bytes may lie on the way, but the result must be floats again.
  Unary function;
  std::vector<const Node*> pending;
  for (std::optional<Link> link = next_link(lowering, result); link && absorb(function, *link);
       link = next_link(lowering, link->node->output())) {
    pending.push_back(link->node);
    if (!is_f32(link->node->output())) continue;
    activation = function;
    result = link->node->output();
    nodes.insert(nodes.end(), pending.begin(), pending.end());
    pending.clear();
  }
  return *this;
}

Fusion Tail::fusion(Values inputs, FusedPlan plan) const {
  if (addend) inputs.push_back(addend);
  return {nodes, std::move(inputs), {result}, std::move(plan)};
}

View plan_with_tail(Planner& planner, const Ints& dims, const View& addend, Unary activation,
                    FunctionRef<View(const View&, Unary)> produce) {
  if (!addend || addend.dims == dims) return produce(addend, activation);
  return plan_chain(planner, {{.binary = Binary::add, .unary = activation}},
                    {produce({}, {}), addend});
}

}  // namespace decant::cpu
