// Chains of f32 elementwise nodes, which run as one pass over memory.
#pragma once

#include "decant/backends/cpu/lowering/lowering.h"

namespace decant::cpu {

// Combines the running value with the chain's next operand, if it is binary, and then maps it.
struct Instruction {
  std::optional<Binary> binary;
  bool operand_first = false;
  Unary unary;
};

// A node as the instruction that it applies to one of its inputs.
struct Link {
  const Node* node;
  Instruction instruction;
  Value* operand = nullptr;
};

// The link that is the only reader of `value`.
std::optional<Link> next_link(const Lowering& lowering, const Value* value);

// Makes `function` do the link's work too, in the same pass, if it can.
bool absorb(Unary& function, const Link& link);

// `inputs` are the first value and then the operands. They broadcast. The first value and the
// result, whose type is `type`, may be bytes.
View plan_chain(Planner& planner, const std::vector<Instruction>& chain, const Views& inputs,
                ElementType type = ElementType::f32);

}  // namespace decant::cpu
