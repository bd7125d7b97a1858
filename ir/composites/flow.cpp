#include "decant/ir/composites/flow.h"

#include <algorithm>

#include "decant/ir/error.h"
#include "decant/ir/ops/control_flow.h"

namespace decant {
namespace {

using enum ElementType;

void append(Operands& operands, const Exprs& more) {
  operands.insert(operands.end(), more.begin(), more.end());
}

/// Whether a parameter that is declared as `declared` can also take `next`. A size is open if it
/// has been widened from the `initial` one; in a list's items, any symbol is open.
bool covers(const ValueType& declared, const ValueType& next, const Shape* initial) {
  if (declared.element != next.element) return false;
  if (next.item && !(declared.item && covers(*declared.item, *next.item, nullptr))) return false;
  if (!declared.shape.has_rank()) return true;
  if (!next.shape.has_rank() || next.shape.rank() != declared.shape.rank()) return false;
  return std::ranges::all_of(iota(0, next.shape.rank()), [&](int64_t axis) {
    const Dim& size = declared.shape[axis];
    const bool is_open = initial ? size != (*initial)[axis] : !size.is_static();
    return is_open || size == next.shape[axis];
  });
}

}  // namespace

Exprs choose(Region& region, Expr condition, const Branch& if_true, const Branch& if_false) {
  if (const std::optional<double> known = condition->scalar()) {
    return *known != 0 ? if_true(region) : if_false(region);
  }
  Operands operands{region.adopt(as_scalar(condition))};
  const auto body_of = [&](const Branch& branch) {
    Region inner(&region);
    Body body = inner.finish(branch(inner));
    append(operands, inner.captures());
    return body;
  };
  const Attributes bodies{{attr::then_body, body_of(if_true)},
                          {attr::else_body, body_of(if_false)}};
  return build_all(ops::If, operands, bodies);
}

// A carried value may change its shape, so the body is built again with wider parameters until they
// cover its results.
Exprs loop(Region& region, Expr count, Expr condition, const Exprs& initial, const Step& step,
           Collection collection) {
  ValueTypes types;
  for (const Expr& value : initial) {
    types.push_back(value->type().with_shape(value.shape()));
  }
  while (true) {
    Region body(&region);
    const Expr iteration = body.parameter({i64, {}});
    Exprs carried;
    for (const ValueType& type : types) {
      carried.push_back(body.parameter(type));
    }
    const Exprs results = step(iteration, carried);
    require(results.size() > types.size(), "its body has too few outputs for {} carried values",
            types.size());

    bool is_stable = true;
    for (size_t i = 0; i < types.size(); ++i) {
      const ValueType& next = results[i + 1]->type();
      if (covers(types[i], next, &initial[i].shape())) continue;
      types[i] = generalize(types[i], next);
      is_stable = false;
    }
    if (!is_stable) continue;

    const Attributes attrs{{attr::body, body.finish(results)},
                           {attr::carried, std::ssize(types)},
                           {attr::stacks, collection == Collection::stack}};
    Operands operands{region.adopt(as_scalar(count)), as_scalar(condition)};
    append(operands, initial);
    append(operands, body.captures());
    return build_all(ops::Loop, operands, attrs);
  }
}

Exprs repeat(Region& region, Expr count, const Exprs& initial, const Step& step) {
  const Expr always = region.scalar(1, boolean);
  return loop(region, count, always, initial, [&](Expr iteration, const Exprs& carried) {
    Exprs results = step(iteration, carried);
    results.insert(results.begin(), always);
    return results;
  });
}

// IR can collect only parts of one shape, so the joined parts are carried.
Exprs join_parts(Expr count, const std::function<Exprs(Expr index)>& part) {
  Exprs first = part(count.region().integer(0));
  if (count->scalar() == 1) return first;
  return repeat(count.region(), count - 1, first, [&](Expr iteration, Exprs joined) {
    const Exprs next = part(iteration + 1);
    for (size_t i = 0; i < joined.size(); ++i) {
      joined[i] = concatenate({joined[i], next[i]}, 0);
    }
    return joined;
  });
}

}  // namespace decant
