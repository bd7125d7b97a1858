#include "decant/ir/interpreter.h"

#include "decant/ir/ops/io.h"

namespace decant {
namespace {

/// Holds each value's tensor from when it is made until its last use.
class Slots {
 public:
  explicit Slots(const Graph& graph) : slots_(graph.id_limit()) {}

  void put(const Node& node, const Tensors& tensors) {
    for (const Value* output : node.outputs()) {
      const size_t uses = output->uses().size();
      slots_[node.id()].push_back({uses > 0 ? tensors[output->index()] : Tensor(), uses});
    }
  }

  Tensor take(const Value* value) {
    Slot& slot = slots_[value->producer()->id()][value->index()];
    return --slot.uses_left == 0 ? std::move(slot.tensor) : slot.tensor;
  }

 private:
  struct Slot {
    Tensor tensor;
    size_t uses_left;
  };

  std::vector<std::vector<Slot>> slots_;
};

}  // namespace

Tensors interpret(const Graph& graph, std::span<const Tensor> inputs, const NodeObserver& observe) {
  require(inputs.size() == graph.parameters().size(), "expected {} inputs, found {}",
          graph.parameters().size(), inputs.size());
  Slots slots(graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    slots.put(*graph.parameters()[i], {inputs[i]});
  }
  for (const Node& node : graph.nodes()) {
    if (node.is(ops::Parameter) || node.is(ops::Result)) continue;
    Tensors arguments;
    for (const Value* input : node.inputs()) {
      arguments.push_back(slots.take(input));
    }
    const auto run = [&] { return evaluate(node.op(), arguments, node.attrs()); };
    const Tensors outputs = with_context(run, "{}", node);
    if (observe) observe(node, outputs);
    slots.put(node, outputs);
  }
  Tensors results;
  for (const Node* result : graph.results()) {
    results.push_back(slots.take(result->input(0)));
  }
  return results;
}

}  // namespace decant
