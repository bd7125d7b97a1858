#include "decant/backends/cpu/lowering/elementwise.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "decant/backends/cpu/compute/loop_nest.h"
#include "decant/ir/ops/elementwise.h"

namespace decant::cpu {
namespace {

// The one number of a constant, if broadcasting it against `other` leaves that one's shape.
std::optional<double> neutral_scalar(const Value* operand, const Value* other) {
  if (!operand->scalar()) return std::nullopt;
  if (operand->rank() > (other->shape().has_rank() ? other->rank() : 0)) return std::nullopt;
  return operand->scalar();
}

std::optional<Unary> as_unary(const Node& node) {
  using enum UnaryKind;
  const std::pair<const OpDef&, UnaryKind> plain[] = {
      {ops::Sigmoid, sigmoid}, {ops::HSigmoid, hard_sigmoid},
      {ops::Swish, swish},     {ops::HSwish, hard_swish},
      {ops::Tanh, tanh},       {ops::Erf, erf},
      {ops::Exp, exp},         {ops::Sqrt, sqrt},
      {ops::Abs, abs},         {ops::Negative, negative},
      {ops::Floor, floor},     {ops::Ceiling, ceiling},
      {ops::Log, log},         {ops::SoftPlus, softplus},
      {ops::Mish, mish},       {ops::Sin, sine},
      {ops::Cos, cosine},
  };
  for (const auto& [op, kind] : plain) {
    if (node.is(op) && node.inputs().size() == 1) return Unary{kind};
  }
  if (node.is(ops::Relu)) return Unary{clamp, 0, std::numeric_limits<float>::infinity()};
  if (node.is(ops::Clamp)) {
    return Unary{clamp, static_cast<float>(node[attr::min]), static_cast<float>(node[attr::max])};
  }
  if (node.is(ops::Round) && node[attr::round_mode] == RoundMode::half_to_even) return Unary{round};
  if (node.is(ops::Elu)) return Unary{elu, static_cast<float>(node[attr::alpha])};
  if (node.is(ops::Gelu)) {
    return Unary{node[attr::approximation_mode] == GeluMode::erf ? gelu_erf : gelu_tanh};
  }
  if (!node.is(ops::PRelu) && !node.is(ops::Power)) return std::nullopt;
  const std::optional<double> argument = neutral_scalar(node.input(1), node.input(0));
  if (node.is(ops::PRelu) && argument) return Unary{leaky_relu, static_cast<float>(*argument)};
  if (argument == 2) return Unary{square};
  if (argument == 3) return Unary{cube};
  return std::nullopt;
}

bool is_byte(ElementType type) { return type == ElementType::u8 || type == ElementType::i8; }

// Bytes pass through a chain as the floats that equal them. A float becomes a byte only after a
// Clamp, as in quantization, so that none wraps around.
std::optional<Unary> as_conversion(const Node& node) {
  const Value* input = node.input(0);
  const ElementType type = node.output()->element();
  if (type == ElementType::f32) {
    const bool widens = is_byte(input->element()) || input->element() == ElementType::boolean;
    return widens ? std::optional(Unary{}) : std::nullopt;
  }
  const Node& clamp = *input->producer();
  if (!is_byte(type) || !is_f32(input) || !clamp.is(ops::Clamp)) return std::nullopt;
  const double lowest = is_signed(type) ? -128 : 0;
  const auto fits = [&](double bound) { return bound >= lowest && bound <= lowest + 255; };
  return fits(clamp[attr::min]) && fits(clamp[attr::max])
             ? std::optional(Unary{UnaryKind::truncate})
             : std::nullopt;
}

// `running` is the index of the input that holds the running value.
std::optional<Link> as_link(const Node& node, size_t running) {
  if (node.is(ops::Convert)) {
    const std::optional<Unary> conversion = as_conversion(node);
    if (!conversion) return std::nullopt;
    return Link{&node, {.unary = *conversion}};
  }
  if (!node.op().traits.elementwise || !std::ranges::all_of(node.inputs(), is_f32)) {
    return std::nullopt;
  }
  if (const std::optional<Unary> unary = as_unary(node)) return Link{&node, {.unary = *unary}};
  using enum Binary;
  const std::pair<const OpDef&, Instruction> binaries[] = {
      {ops::Add, {add}},
      {ops::Subtract, {subtract}},
      {ops::Multiply, {multiply}},
      {ops::Divide, {divide}},
      {ops::Maximum, {maximum}},
      {ops::Minimum, {minimum}},
      {ops::PRelu, {prelu}},
      {ops::SquaredDifference, {.binary = subtract, .unary = {UnaryKind::square}}},
  };
  for (auto [op, instruction] : binaries) {
    instruction.operand_first = running == 1;
    if (node.is(op)) return Link{&node, instruction, node.input(1 - running)};
  }
  return std::nullopt;
}

bool absorb_unary(Unary& function, const Unary& next) {
  using enum UnaryKind;
  if (next.kind == identity) return true;
  if (function.kind == identity && !function.has_affine_part()) {
    function = next;
    return true;
  }
  if (function.kind == round && next.kind == clamp && function.gain == 1 && function.offset == 0) {
    function = {snap, next.alpha, next.beta, function.shift};
    return true;
  }
  const auto is_whole = [](float number) { return number == std::trunc(number); };
  if (function.kind == snap && next.kind == truncate && !function.has_affine_part() &&
      is_whole(function.alpha) && is_whole(function.beta) && is_whole(function.zero_point)) {
    function.kind = quantize;
    return true;
  }
  return false;
}

// The result lies as the largest input does, so that images stay channels-last.
Ints result_order(const Views& inputs, const Ints& dims) {
  return std::ranges::max_element(inputs, {}, &View::size)->broadcast(dims).order();
}

// The input stretched to `result`, and consecutive or constant along the result's innermost axis.
View align(Planner& planner, const View& input, const View& result, const Ints& order) {
  View stretched = input.broadcast(result.dims);
  const auto innermost = std::find_if(order.rbegin(), order.rend(),
                                      [&](int64_t axis) { return result.dims[axis] > 1; });
  if (innermost == order.rend()) return stretched;
  const int64_t stride = stretched.strides[*innermost];
  if (stride == 0 || stride == 1) return stretched;
  Ints own_dims = input.dims;
  own_dims.insert(own_dims.begin(), result.rank() - input.rank(), 1);
  return planner.dense(input.broadcast(own_dims), order).broadcast(result.dims);
}

// Array 0 is the result and array 1 the first value; only those two may hold bytes. Values in
// between stay in a patch of scratch memory.
struct ChainStep {
  void operator()(const Machine& machine, std::span<const Pointer> arrays) const {
    nest.for_each_patch(machine.pool, LoopNest::kPatchSize,
                        [&](const LoopNest::Patch& patch) { run(machine.kernels, arrays, patch); });
  }

  void run(const Kernels& kernels, std::span<const Pointer> arrays,
           const LoopNest::Patch& patch) const {
    const auto rows_of = [&]<typename T>(size_t array, T) {
      return Strided<T>{static_cast<T*>(arrays[array]) + nest.offset(array, patch),
                        nest.row_stride(array)};
    };
    const auto operand_of = [&](size_t array) {
      return Operand{rows_of(array, float()), nest.column_stride(array) == 0};
    };
    alignas(kCacheLine) float scratch[LoopNest::kPatchSize];
    const Rows between{scratch, patch.extent.columns};
    const bool gives_floats = output_type == ElementType::f32;

    Operand value = operand_of(1);
    if (input_type != ElementType::f32) {
      kernels.from_bytes(rows_of(1, uint8_t()), input_type == ElementType::i8, between,
                         {patch.extent.rows, value.repeats ? 1 : patch.extent.columns});
      value.rows = between;
    }
    size_t next_array = 2;
    for (const Instruction& instruction : chain) {
      const Rows out =
          gives_floats && &instruction == &chain.back() ? rows_of(0, float()) : between;
      if (instruction.binary) {
        const Operand operand = operand_of(next_array++);
        kernels.binary(*instruction.binary, instruction.operand_first ? operand : value,
                       instruction.operand_first ? value : operand, out, patch.extent);
        value = {out};
      } else if (value.repeats) {
        kernels.binary(Binary::maximum, value, value, out,
                       patch.extent);  // spreads it over the row
        value = {out};
      }
      kernels.unary(instruction.unary, value.rows, out, patch.extent);
      value = {out};
    }
    if (!gives_floats) kernels.to_bytes(between, rows_of(0, uint8_t()), patch.extent);
  }

  std::vector<Instruction> chain;
  LoopNest nest;
  ElementType input_type;
  ElementType output_type;
};

}  // namespace

std::optional<Link> next_link(const Lowering& lowering, const Value* value) {
  const Node* user = lowering.sole_user(value);
  return user ? as_link(*user, value->uses()[0].input) : std::nullopt;
}

bool absorb(Unary& function, const Link& link) {
  const auto& [binary, operand_first, unary] = link.instruction;
  if (!binary) return absorb_unary(function, unary);
  const std::optional<double> number =
      neutral_scalar(link.operand, link.node->input(operand_first ? 1 : 0));
  if (!number || unary.kind != UnaryKind::identity || function.offset != 0) return false;
  if (binary == Binary::multiply && function.gain == 1) {
    function.gain = static_cast<float>(*number);
    return true;
  }
  const bool subtracts = binary == Binary::subtract && !operand_first;
  if (binary != Binary::add && !subtracts) return false;
  (function.has_affine_part() ? function.offset : function.shift) =
      static_cast<float>(subtracts ? -*number : *number);
  return true;
}

View plan_chain(Planner& planner, const std::vector<Instruction>& chain, const Views& inputs,
                ElementType type) {
  Ints dims;
  for (const View& input : inputs) {
    dims = broadcast_dims(dims, input.dims);
  }
  const Ints order = result_order(inputs, dims);
  Views arrays{planner.allocate(dims, order, type)};
  if (arrays[0].size() == 0) return arrays[0];
  std::vector<Ints> strides{arrays[0].strides};
  for (const View& input : inputs) {
    arrays.push_back(align(planner, input, arrays[0], order));
    strides.push_back(arrays.back().strides);
  }
  planner.emit_with({"elementwise", static_cast<double>(arrays[0].size() * chain.size())}, arrays,
                    ChainStep{chain, LoopNest(dims, strides), inputs[0].type, type});
  planner.allow_overwrite(arrays[1], arrays[0]);
  return arrays[0];
}

bool fuse_elementwise(Lowering& lowering, const Node& node) {
  std::optional<Link> link = as_link(node, 0);
  if (!link) return false;
  // The chain starts from what is not constant, so that a number can become part of an instruction.
  const size_t first = link->operand && node.input(0)->constant() ? 1 : 0;
  link = as_link(node, first);
  Fusion fusion{.inputs = {node.input(first)}};
  std::vector<Instruction> chain;
  for (; link; link = next_link(lowering, link->node->output())) {
    // What is computed once for a small tensor should not be repeated for a large one.
    const bool grows =
        !chain.empty() && link->node->output()->shape() != fusion.outputs[0]->shape();
    if (grows) break;
    fusion.nodes.push_back(link->node);
    fusion.outputs = link->node->outputs();
    if (!chain.empty() && absorb(chain.back().unary, *link)) continue;
    if (Unary first; chain.empty() && absorb(first, *link)) {
      chain.push_back({.unary = first});
      continue;
    }
    chain.push_back(link->instruction);
    if (link->operand) fusion.inputs.push_back(link->operand);
  }
  fusion.plan = [chain, type = fusion.outputs[0]->element()](Planner& planner,
                                                             const Views& inputs) {
    return Views{plan_chain(planner, chain, inputs, type)};
  };
  lowering.add(std::move(fusion));
  return true;
}

Rule elementwise_rule(const Node& node) {
  const std::optional<Link> link = as_link(node, 0);
  if (!link) return {};
  return [instruction = link->instruction, type = node.output()->element()](Planner& planner,
                                                                            const Call& call) {
    const Views inputs(call.inputs.begin(), call.inputs.begin() + (instruction.binary ? 2 : 1));
    return Views{plan_chain(planner, {instruction}, inputs, type)};
  };
}

}  // namespace decant::cpu
