#include "decant/passes/rewrite.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "decant/ir/ops/io.h"

namespace decant {
namespace {

/// Real rule sets settle in two or three sweeps, and grow a graph a few times over at most.
constexpr int max_sweeps = 32;
constexpr size_t max_rewrites_per_node = 1000;

bool is_dead(const Node& node) {
  if (node.op().traits.has_effect || node.is(ops::Parameter)) return false;
  return std::ranges::all_of(node.outputs(), [](const Value* v) { return v->uses().empty(); });
}

bool tells_the_same(const ValueType& a, const ValueType& b) {
  return a.shape == b.shape && a.values == b.values && !a.constant == !b.constant;
}

/// Visits the nodes in order. New nodes stand in front of the one they replace and its users
/// behind it, so stepping back over the new ones revisits all that a rewrite affects.
class Sweep {
 public:
  using Index = std::unordered_map<const OpDef*, std::vector<const Rule*>>;

  Sweep(Graph& graph, const Index& rules) : graph_(graph), rules_(rules) {}

  bool run() {
    size_t rewrites = 0;
    const size_t limit = max_rewrites_per_node * graph_.nodes().size();
    for (auto next = graph_.nodes().begin(); next != graph_.nodes().end();) {
      Node& node = *next++;
      const size_t first_new_id = graph_.id_limit();
      const bool fired = visit(node);
      if (graph_.id_limit() > first_new_id) {
        erase_unused_new(fired ? next : std::prev(next), first_new_id);
      }
      if (!fired) continue;
      require(++rewrites < limit, "internal error: the rewrite rules do not settle");
      while (next != graph_.nodes().begin() && std::prev(next)->id() >= first_new_id) {
        --next;
      }
    }
    return rewrites > 0;
  }

 private:
  bool visit(Node& node) {
    if (stale_.erase(node.id()) > 0) infer_again(node);
    for (const OpDef* root : {static_cast<const OpDef*>(nullptr), &node.op()}) {
      const auto found = rules_.find(root);
      if (found == rules_.end()) continue;
      for (const Rule* rule : found->second) {
        if (try_rule(*rule, node)) return true;
      }
    }
    return false;
  }

  bool try_rule(const Rule& rule, Node& node) {
    Builder builder(graph_, &node);
    builder.name = node.name;
    const Values replacements = with_context([&] { return rule.apply(builder, node); }, "{}", node);
    if (replacements.empty()) return false;
    for (Value* output : node.outputs()) {
      Value* replacement = replacements[output->index()];
      if (!replacement) continue;
      if (!tells_the_same(output->type(), replacement->type())) mark_users(output);
      graph_.replace(output, replacement);
    }
    erase_with_dead_inputs(&node);
    return true;
  }

  void infer_again(Node& node) {
    ValueTypes before;
    for (const Value* output : node.outputs()) {
      before.push_back(output->type());
    }
    graph_.infer_types(&node);
    for (const Value* output : node.outputs()) {
      if (!tells_the_same(before[output->index()], output->type())) mark_users(output);
    }
  }

  void mark_users(const Value* value) {
    for (const Use& use : value->uses()) {
      stale_.insert(use.node->id());
    }
  }

  /// A rule may build more than it ends up using, or build and then decline.
  void erase_unused_new(std::list<Node>::iterator end, size_t first_new_id) {
    while (end != graph_.nodes().begin() && std::prev(end)->id() >= first_new_id) {
      Node& node = *std::prev(end);
      if (is_dead(node)) {
        erase_with_dead_inputs(&node);
      } else {
        --end;
      }
    }
  }

  void erase_with_dead_inputs(Node* root) {
    std::vector<Node*> dead{root};
    while (!dead.empty()) {
      Node* node = dead.back();
      dead.pop_back();
      std::vector<Node*> producers(node->inputs().size());
      std::ranges::transform(node->inputs(), producers.begin(), &Value::producer);
      std::ranges::sort(producers);
      graph_.erase(node);
      std::copy_if(producers.begin(), std::unique(producers.begin(), producers.end()),
                   std::back_inserter(dead),
                   [](const Node* producer) { return is_dead(*producer); });
    }
  }

  Graph& graph_;
  const Index& rules_;
  std::unordered_set<size_t> stale_;  ///< The nodes whose inputs have new types.
};

}  // namespace

Rule::Rule(const OpDef& root, Value* (*apply)(Builder&, Node&))
    : Rule(&root, [apply](Builder& builder, Node& node) {
        Value* replacement = apply(builder, node);
        return replacement ? Values{replacement} : Values{};
      }) {}

bool rewrite(Graph& graph, const std::vector<Rule>& rules) {
  Sweep::Index index;
  for (const Rule& rule : rules) {
    index[rule.root].push_back(&rule);
  }
  for (int sweep = 0; sweep < max_sweeps; ++sweep) {
    if (!Sweep(graph, index).run()) return sweep > 0;
  }
  fail("internal error: the rewrite rules do not settle");
}

bool remove_dead_nodes(Graph& graph) {
  const size_t count = graph.nodes().size();
  for (auto after = graph.nodes().end(); after != graph.nodes().begin();) {
    Node& node = *std::prev(after);
    if (is_dead(node)) {
      graph.erase(&node);
    } else {
      --after;
    }
  }
  return graph.nodes().size() < count;
}

void change_bodies(Graph& graph, const std::function<void(Graph&)>& change) {
  for (Node& node : graph.nodes()) {
    std::optional<Attributes> changed;
    for (const Attribute& attribute : node.attrs()) {
      const Body* body = std::get_if<Body>(&attribute.value);
      if (!body) continue;
      Graph copy = (*body)->clone();
      with_context([&] { change(copy); }, "in the {} of {}", attribute.name, node);
      if (!changed) changed = node.attrs();
      changed->set({attribute.name, std::make_shared<const Graph>(std::move(copy))});
    }
    if (changed) graph.set_attrs(&node, *changed);
  }
}

}  // namespace decant
