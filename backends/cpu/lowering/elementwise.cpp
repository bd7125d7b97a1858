#include "decant/backends/cpu/lowering/elementwise.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "decant/backends/cpu/compute/loop_nest.h"
#include "decant/ir/ops/elementwise.h"

namespace decant::cpu {
namespace {

// The number in the second input, if that is a constant that broadcasting leaves no trace of.
std::optional<double> scalar_argument(const Node& node) {
  const Value* argument = node.input(1);
  if (!argument->scalar()) return std::nullopt;
  const Shape& shape = node.input(0)->shape();
  if (argument->rank() > (shape.has_rank() ? shape.rank() : 0)) return std::nullopt;
  return argument->scalar();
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
      {ops::Mish, mish},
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
  if (node.is(ops::PRelu) && scalar_argument(node)) {
    return Unary{leaky_relu, static_cast<float>(*scalar_argument(node))};
  }
  if (node.is(ops::Power) && scalar_argument(node) == 2) return Unary{square};
  if (node.is(ops::Power) && scalar_argument(node) == 3) return Unary{cube};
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
  Fusion fusion{.inputs = {node.input(0)}};
  std::vector<Instruction> chain;
  for (; link; link = next_link(lowering, link->node->output())) {
    // What is computed once for a small tensor should not be repeated for a large one.
    const bool grows =
        !chain.empty() && link->node->output()->shape() != fusion.outputs[0]->shape();
    if (grows) break;
    chain.push_back(link->instruction);
    fusion.nodes.push_back(link->node);
    fusion.outputs = link->node->outputs();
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
