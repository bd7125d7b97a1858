#include <algorithm>
#include <unordered_set>

#include "decant/ir/graph.h"

namespace decant {
namespace {

bool may_be_same(const ValueType& a, const ValueType& b) {
  if (a.element != b.element) return false;
  if (!a.shape.has_rank() || !b.shape.has_rank()) return true;
  return std::ranges::equal(a.shape.dims(), b.shape.dims(), may_equal);
}

void verify_types(const Node& node) {
  std::vector<const ValueType*> inputs;
  for (const Value* input : node.inputs()) {
    inputs.push_back(&input->type());
  }
  const ValueTypes inferred = infer(node.op(), node.attrs(), inputs);
  require(inferred.size() == node.outputs().size(), "it has {} outputs, but its op gives {}",
          node.outputs().size(), inferred.size());
  for (const Value* output : node.outputs()) {
    require(may_be_same(output->type(), inferred[output->index()]),
            "output {} is recorded as {}, but its inputs give {}", output->index(), output->type(),
            inferred[output->index()]);
  }
}

}  // namespace

void verify(const Graph& graph) {
  std::vector<const Node*> earlier(graph.id_limit());
  size_t inputs_count = 0;
  size_t uses_count = 0;
  for (const Node& node : graph.nodes()) {
    const auto verify_node = [&] {
      for (const Value* input : node.inputs()) {
        const Node* producer = input->producer();
        require(producer->id() < earlier.size() && earlier[producer->id()] == producer,
                "it reads a value that no earlier node of this graph makes");
      }
      for (const Value* output : node.outputs()) {
        for (const Use& use : output->uses()) {
          require(use.node->input(use.input) == output, "it lists a use that does not exist");
        }
        uses_count += output->uses().size();
      }
      verify_types(node);
      for (const Attribute& attribute : node.attrs()) {
        if (const Body* body = std::get_if<Body>(&attribute.value)) verify(**body);
      }
    };
    with_context(verify_node, "{}", node);
    earlier[node.id()] = &node;
    inputs_count += node.inputs().size();
  }
  require(inputs_count == uses_count, "a node outside the graph uses one of its values");

  std::unordered_set<std::string_view> names;
  for (const Node* parameter : graph.parameters()) {
    require(parameter->name.empty() || names.insert(parameter->name).second,
            "two inputs are named '{}'", parameter->name);
  }
}

}  // namespace decant
