#include "decant/frontends/tensorflow/loops.h"

#include <algorithm>

#include "decant/ir/composites/flow.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/shapes.h"

namespace decant::tensorflow {
namespace {

enum class Role { carried, invariant, collected };

bool only_restates(const Node& node) {
  return node.op().traits.reshapes || node.is(ops::Broadcast) || node.is(ops::Convert);
}

const Value* source_of(const Value* value) {
  while (only_restates(*value->producer())) {
    value = value->producer()->input(0);
  }
  return value;
}

/// Whether nothing reads the list's elements but the node that sets one.
bool is_only_set(const Value* list, const Node& setter) {
  return std::ranges::all_of(list->uses(), [&](const Use& use) {
    return use.node == &setter || use.node->is(ops::ShapeOf) ||
           (only_restates(*use.node) && is_only_set(use.node->output(), setter));
  });
}

/// One step of a loop, built only to be looked at.
struct Trial {
  const Exprs& initial;
  Exprs before;
  Exprs after;

  bool counts_steps(const Value* value) const {
    const auto found = std::ranges::find(before, value, &Expr::value);
    if (found == before.end()) return false;
    const Node& next = *after[found - before.begin()]->producer();
    return initial[found - before.begin()]->scalar() == 0 && next.is(ops::Add) &&
           next.input(0) == value && next.input(1)->scalar() == 1;
  }

  Role role(size_t i) const {
    if (after[i].value() == before[i].value()) return Role::invariant;
    const Node& setter = *after[i]->producer();
    const bool fills_in_order =
        setter.is(ops::ScatterNDUpdate) && setter[attr::reduction] == ScatterReduction::none &&
        setter.input(1)->shape() == Shape{1, 1} && counts_steps(source_of(setter.input(1))) &&
        source_of(setter.input(0)) == before[i].value() && after[i]->uses().empty() &&
        is_only_set(before[i].value(), setter) && source_of(initial[i].value())->scalar() == 0;
    const bool is_returned_once = std::ranges::count(after, after[i].value(), &Expr::value) == 1 &&
                                  std::ranges::count(after, before[i].value(), &Expr::value) == 0;
    return fills_in_order && is_returned_once ? Role::collected : Role::carried;
  }
};

std::vector<Role> find_roles(Region& outer, const Exprs& initial, const LoopPart& condition,
                             const LoopPart& body) {
  Region region(&outer);
  Trial trial{initial};
  for (const Expr& value : initial) {
    trial.before.push_back(region.parameter(value->type().with_shape(value.shape())));
  }
  condition(region, trial.before);
  trial.after = body(region, trial.before);
  require(trial.after.size() == initial.size(), "its body gives {} values for {}",
          trial.after.size(), initial.size());
  std::vector<Role> roles;
  for (size_t i = 0; i < initial.size(); ++i) {
    roles.push_back(trial.role(i));
  }
  return roles;
}

}  // namespace

Exprs while_loop(Region& region, const Exprs& initial, const LoopPart& condition,
                 const LoopPart& body) {
  const std::vector<Role> roles = find_roles(region, initial, condition, body);
  const auto those = [&](Role role, const Exprs& all) {
    Exprs picked;
    for (size_t i = 0; i < all.size(); ++i) {
      if (roles[i] == role) picked.push_back(all[i]);
    }
    return picked;
  };
  const auto with_carried = [&](const Exprs& carried) {
    Exprs all = initial;
    auto next = carried.begin();
    for (size_t i = 0; i < all.size(); ++i) {
      if (roles[i] == Role::carried) all[i] = *next++;
    }
    return all;
  };
  const auto holds = [&](Region& where, const Exprs& carried) {
    const Exprs truth = condition(where, with_carried(carried));
    require(truth.size() == 1, "its condition gives {} values", truth.size());
    return as_scalar(cast(truth[0], ElementType::boolean));
  };
  const auto step = [&](Expr iteration, const Exprs& carried) {
    Region& inner = iteration.region();
    const Exprs next = body(inner, with_carried(carried));
    Exprs results = those(Role::carried, next);
    results.insert(results.begin(), holds(inner, results));
    for (const Expr& list : those(Role::collected, next)) {
      results.push_back(squeeze({inner, list->producer()->input(2)}, {0}));
    }
    return results;
  };

  const Exprs start = those(Role::carried, initial);
  const Exprs ends = loop(region, region.integer(-1), holds(region, start), start, step);
  Exprs results = with_carried(ends);
  auto collected = ends.begin() + std::ssize(start);
  for (size_t i = 0; i < results.size(); ++i) {
    if (roles[i] != Role::collected) continue;
    const Expr items = *collected++;
    results[i] = pad_axis(items, 0, 0, size_of(initial[i], 0) - size_of(items, 0));
  }
  return results;
}

}  // namespace decant::tensorflow
