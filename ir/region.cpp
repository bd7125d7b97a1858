#include "decant/ir/region.h"

#include "decant/ir/error.h"

namespace decant {

Region::Region(Region* outer) : outer_(outer), depth_(outer ? outer->depth_ + 1 : 0) {
  if (outer) builder_.name = outer->builder_.name;
}

Expr Region::parameter(const ValueType& type) {
  Value* value = graph_.add_parameter(concat("input{}", graph_.parameters().size()), type);
  value->names.clear();
  return {*this, value};
}

Expr Region::adopt(Expr x) {
  if (&x.region() == this) return x;
  Value*& own = adopted_[x.value()];
  if (!own && x->constant()) own = builder_.constant(*x->constant());
  if (!own) {
    captures_.push_back(outer_->adopt(x));
    own = parameter(x->type()).value();
  }
  return {*this, own};
}

Body Region::finish(const Exprs& results) {
  for (const Expr& result : results) {
    graph_.add_result(concat("output{}", graph_.results().size()), adopt(result).value());
  }
  return std::make_shared<const Graph>(std::move(graph_));
}

}  // namespace decant
