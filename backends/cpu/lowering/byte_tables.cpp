// Elementwise nodes that lead from one byte to another, however many, are a table of 256 entries.
#include <algorithm>
#include <numeric>

#include "decant/backends/cpu/lowering/lowering.h"
#include "decant/ir/interpreter.h"
#include "decant/ir/ops/elementwise.h"

namespace decant::cpu {
namespace {

using Nodes = std::vector<const Node*>;

// Bounds the search. A quantized activation has about twenty nodes.
constexpr size_t kMostNodes = 64;

bool holds_bytes(const Value* value) {
  return value->element() == ElementType::u8 || value->element() == ElementType::i8;
}

bool is_among(const Nodes& nodes, const Node* node) {
  return std::ranges::find(nodes, node) != nodes.end();
}

// Whether each element of the node's result follows from the same element of the `known` ones'.
bool follows_from(const Nodes& known, const Node& node) {
  const bool maps = node.is(ops::Convert) ||
                    (node.op().traits.elementwise && std::ranges::all_of(node.inputs(), is_f32));
  if (!maps || node.outputs().size() != 1) return false;
  if (!is_f32(node.output()) && !holds_bytes(node.output())) return false;
  return std::ranges::all_of(node.inputs(), [&](const Value* input) {
    return is_among(known, input->producer()) ||
           (input->scalar() && input->rank() <= known.front()->output()->rank());
  });
}

// The widening and the nodes that follow from it alone, each after its inputs.
Nodes dependents_of(const Lowering& lowering, const Node& widening) {
  Nodes nodes{&widening};
  for (size_t next = 0; next < nodes.size() && nodes.size() < kMostNodes; ++next) {
    for (const Use& use : nodes[next]->output()->uses()) {
      if (lowering.is_taken(*use.node) || is_among(nodes, use.node)) continue;
      if (follows_from(nodes, *use.node)) nodes.push_back(use.node);
    }
  }
  return nodes;
}

// Whether the last node gives bytes, and nothing else needs what the others give.
bool ends_in_bytes_alone(const Lowering& lowering, const Nodes& nodes) {
  const auto stays_inside = [&](const Node* node) {
    return !lowering.is_kept(node->output()) &&
           std::ranges::all_of(node->output()->uses(),
                               [&](const Use& use) { return is_among(nodes, use.node); });
  };
  return holds_bytes(nodes.back()->output()) &&
         std::all_of(nodes.begin(), nodes.end() - 1, stays_inside);
}

// What the nodes' reference implementations make of each byte.
Tensor tabulate(const Nodes& nodes) {
  const Value* source = nodes.front()->input(0);
  const Tensor every_byte = Tensor::zeros(source->element(), {kByteValues});
  std::iota(reinterpret_cast<uint8_t*>(every_byte.bytes().data()),
            reinterpret_cast<uint8_t*>(every_byte.bytes().data()) + kByteValues, 0);
  std::unordered_map<const Value*, Tensor> tables{{source, every_byte}};
  for (const Node* node : nodes) {
    Tensors inputs;
    for (const Value* input : node->inputs()) {
      inputs.push_back(tables.contains(input) ? tables.at(input)
                                              : input->constant()->load().reshaped({}));
    }
    tables.emplace(node->output(), compute(node->op(), inputs, node->attrs()));
  }
  return tables.at(nodes.back()->output());
}

struct ByteTable {
  Views operator()(Planner& planner, const Views& inputs) const {
    const Ints order = inputs[0].order();
    const View data = planner.dense(inputs[0], order);
    const View result = planner.allocate(data.dims, order, table.type());
    if (result.size() == 0) return {result};
    planner.emit(
        {"table"},
        [count = data.size(), entries = reinterpret_cast<const uint8_t*>(table.bytes().data())](
            const Machine& machine, const uint8_t* input, uint8_t* output) {
          machine.pool.for_ranges(divide_up(count, kCacheLine), kCacheLine, [&](Range lines) {
            const int64_t first = lines.begin * kCacheLine;
            machine.kernels.look_up(entries, input + first, output + first,
                                    std::min(count, lines.end * kCacheLine) - first);
          });
        },
        data, result);
    planner.allow_overwrite(data, result);
    return {result};
  }

  Tensor table;
};

}  // namespace

bool fuse_byte_table(Lowering& lowering, const Node& node) {
  if (!node.is(ops::Convert) || !holds_bytes(node.input(0)) || !is_f32(node.output())) return false;
  if (!node.output()->shape().has_rank()) return false;
  Nodes nodes = dependents_of(lowering, node);
  while (!nodes.empty() && !ends_in_bytes_alone(lowering, nodes)) {
    nodes.pop_back();
  }
  if (nodes.empty()) return false;
  lowering.add({nodes, {node.input(0)}, {nodes.back()->output()}, ByteTable{tabulate(nodes)}});
  return true;
}

}  // namespace decant::cpu
