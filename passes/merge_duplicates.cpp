#include <unordered_set>

#include "decant/ir/ops/io.h"
#include "decant/passes/optimize.h"

namespace decant {
namespace {

/// Only small constants are compared by content. The IR writer finds equal large ones by itself.
bool is_compared_by_content(const Constant& constant) {
  return constant.size() <= max_tracked_elements && !is_object(constant.type());
}

struct SameWork {
  size_t operator()(const Node* node) const {
    if (node->is(ops::Const)) return hash_of(*node->output()->constant());
    size_t hash = std::hash<const void*>{}(&node->op());
    for (const Value* input : node->inputs()) {
      hash = hash * 31 + std::hash<const void*>{}(input);
    }
    return hash;
  }

  bool operator()(const Node* a, const Node* b) const {
    if (!a->is(b->op()) || a->inputs() != b->inputs()) return false;
    if (a->is(ops::Const)) {
      const Constant& first = *a->output()->constant();
      const Constant& second = *b->output()->constant();
      if (!is_compared_by_content(first) && first.source() != second.source()) return false;
    }
    return a->attrs() == b->attrs();
  }

  static size_t hash_of(const Constant& constant) {
    if (!is_compared_by_content(constant)) return std::hash<const void*>{}(constant.source().get());
    const Tensor contents = constant.load();
    return std::hash<std::string_view>{}({contents.data<char>(), contents.byte_size()});
  }
};

bool may_have_twin(const Node& node) {
  const Traits& traits = node.op().traits;
  return !traits.impure && !traits.has_effect && !node.is(ops::Parameter);
}

}  // namespace

bool merge_duplicates(Graph& graph) {
  std::unordered_set<Node*, SameWork, SameWork> seen;
  seen.reserve(graph.nodes().size());
  bool merged = false;
  bool merged_unknowns = false;
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    if (!may_have_twin(node)) continue;
    const Node* first = *seen.insert(&node).first;
    if (first == &node) continue;
    for (Value* output : node.outputs()) {
      Value* twin = first->output(output->index());
      merged_unknowns |=
          twin->shape() != output->shape() || twin->type().values != output->type().values;
      graph.replace(output, twin);
    }
    graph.erase(&node);
    merged = true;
  }
  // Sizes that two copies of a node each took for a new unknown are now seen to be equal.
  if (merged_unknowns) graph.infer_types();
  return merged;
}

}  // namespace decant
