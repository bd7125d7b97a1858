// The members of Scope that import branches and loops.

#include <algorithm>

#include "decant/frontends/tensorflow/loops.h"
#include "decant/frontends/tensorflow/scope.h"
#include "decant/frontends/tensorflow/tensors.h"
#include "decant/ir/composites/flow.h"

namespace decant::tensorflow {
namespace {

constexpr int max_branches = 32;

Exprs after_first(const Exprs& all) {
  require(!all.empty(), "it has no inputs");
  return {all.begin() + 1, all.end()};
}

const std::string& function_name(const Vertex& vertex, std::string_view role) {
  return attribute(*vertex.source, role).func().name();
}

const Vertex& producer(const Vertex& vertex, size_t input) {
  require(input < vertex.inputs.size(), "{} lacks an input", vertex);
  return *vertex.inputs[input].vertex;
}

/// The input of a loop's Merge that comes from an op of this kind.
std::optional<Edge> input_from(const Vertex& merge, std::string_view op) {
  const auto found =
      std::ranges::find(merge.inputs, op, [](const Edge& input) { return input.vertex->op; });
  return found == merge.inputs.end() ? std::nullopt : std::optional(*found);
}

/// The side of a Switch from which a value stems, passing over the branches that open and close
/// again on the way.
Edge deciding_switch(Edge value) {
  std::vector<std::pair<Edge, int>> waiting{{value, 0}};
  std::set<const Vertex*> seen;
  while (!waiting.empty()) {
    auto [edge, depth] = waiting.back();
    waiting.pop_back();
    const Vertex& vertex = *edge.vertex;
    const bool opens = vertex.op == "Switch" && !vertex.loop_condition();
    if (opens && depth == 0) return edge;
    if (!seen.insert(&vertex).second || vertex.op == "NextIteration") continue;
    if (opens) --depth;
    if (vertex.op == "Merge" && !input_from(vertex, "NextIteration")) ++depth;
    for (const Vertex* control : vertex.controls) {
      waiting.push_back({{control, 0}, depth});
    }
    for (const Edge& input : vertex.inputs) {
      waiting.emplace_back(input, depth);
    }
  }
  fail("its input '{}' does not come from a Switch", value);
}

}  // namespace

Exprs Scope::call(const std::string& function, Region& region, const Exprs& arguments) {
  const Nesting level(model_.nesting);
  const Network& network = model_.function(function);
  require(arguments.size() == network.arguments().size(),
          "the function '{}' takes {} arguments, but is given {}", function,
          network.arguments().size(), arguments.size());
  Scope scope(model_, network, region);
  for (size_t i = 0; i < arguments.size(); ++i) {
    scope.bind(network.arguments()[i], arguments[i]);
  }
  return with_context([&] { return scope.values(network.results()); }, "function '{}'", function);
}

Exprs Scope::functional_if(const Vertex& vertex) {
  const Exprs inputs = values(vertex.inputs);
  const Exprs arguments = after_first(inputs);
  const auto branch = [&](std::string_view role) {
    return [&, role](Region& inner) { return call(function_name(vertex, role), inner, arguments); };
  };
  return choose(region_, cast(inputs[0], ElementType::boolean), branch("then_branch"),
                branch("else_branch"));
}

/// The last branch also serves every index that is out of range.
Exprs Scope::functional_case(const Vertex& vertex) {
  const Exprs inputs = values(vertex.inputs);
  const Exprs arguments = after_first(inputs);
  const auto& branches = attribute(*vertex.source, "branches").list().func();
  require(!branches.empty() && branches.size() <= max_branches, "it has {} branches",
          branches.size());
  Branch rest;
  for (int index = branches.size() - 1; index >= 0; --index) {
    const Branch own = [&, index](Region& inner) {
      return call(branches[index].name(), inner, arguments);
    };
    const Branch own_or_rest = [&, index, own, rest](Region& inner) {
      return choose(inner, equal(inputs[0], index), own, rest);
    };
    rest = rest ? own_or_rest : own;
  }
  return rest(region_);
}

Exprs Scope::functional_while(const Vertex& vertex) {
  const auto part = [&](std::string_view role) {
    return [&, role](Region& inner, const Exprs& carried) {
      return call(function_name(vertex, role), inner, carried);
    };
  };
  return while_loop(region_, values(vertex.inputs), part("cond"), part("body"));
}

Exprs Scope::from_outer(const Vertex& vertex) {
  require(outer_ && !vertex.inputs.empty(), "its result is used outside a branch or a loop");
  const Nesting level(model_.nesting);
  return {outer_->value(vertex.inputs[0])};
}

Exprs Scope::switched(const Vertex& vertex) {
  if (const Vertex* condition = vertex.loop_condition()) {
    import_frame(*condition);
    return {};
  }
  const Expr passed = from_outer(vertex)[0];
  return {passed, passed};
}

Exprs Scope::merged(const Vertex& vertex) {
  require(vertex.inputs.size() == 2, "it has {} inputs", vertex.inputs.size());
  const Edge first = deciding_switch(vertex.inputs[0]);
  require(first.vertex->inputs.size() == 2, "{} lacks an input", *first.vertex);
  const Nesting level(model_.nesting);
  const auto branch = [&](bool truth) {
    return [&, truth](Region& inner) {
      const bool is_first = (first.port == 1) == truth;
      return Exprs{Scope(*this, inner).value(vertex.inputs[is_first ? 0 : 1])};
    };
  };
  return choose(region_, value(first.vertex->inputs[1]), branch(true), branch(false));
}

// Each carried value is a Merge of an Enter and a NextIteration, and then a Switch that leads to
// the body or to an Exit.
void Scope::import_frame(const Vertex& condition) {
  const Nesting level(model_.nesting);
  std::vector<const Vertex*> switches;
  Exprs initial;
  Edges next;
  for (const Vertex& vertex : network_.vertices()) {
    if (vertex.loop_condition() != &condition) continue;
    const std::optional<Edge> entry = input_from(producer(vertex, 0), "Enter");
    const std::optional<Edge> again = input_from(producer(vertex, 0), "NextIteration");
    require(entry && again && !entry->vertex->inputs.empty(), "{} is not part of a loop", vertex);
    switches.push_back(&vertex);
    initial.push_back(value(entry->vertex->inputs[0]));
    next.push_back(*again);
  }
  const auto part = [&](const Edges& results) {
    return [&, results](Region& inner, const Exprs& carried) {
      Scope scope(*this, inner);
      for (size_t i = 0; i < switches.size(); ++i) {
        scope.bind(switches[i]->inputs[0], carried[i]);
        scope.bind({switches[i], 1}, carried[i]);
      }
      return scope.values(results);
    };
  };
  const Exprs last = while_loop(region_, initial, part({{&condition, 0}}), part(next));
  for (size_t i = 0; i < switches.size(); ++i) {
    bind({switches[i], 0}, last[i]);
  }
}

}  // namespace decant::tensorflow
