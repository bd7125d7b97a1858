#include "decant/ir/builder.h"

#include "decant/ir/convert.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/shapes.h"

namespace decant {

Node* Builder::node(const OpDef& op, Values inputs, const Attributes& attrs) {
  Node* added = graph_->add(op, std::move(inputs), attrs, before_);
  added->name = name;
  return added;
}

Value* Builder::op(const OpDef& op, Values inputs, const Attributes& attrs) {
  return node(op, std::move(inputs), attrs)->output();
}

Value* Builder::constant(const Constant& contents) {
  return op(ops::Const, {}, {{attr::value, contents}});
}

Value* Builder::ints(const Ints& numbers) {
  return constant(Tensor::of({std::ssize(numbers)}, numbers));
}

Value* Builder::integer(int64_t number) { return constant(Tensor::of({}, Ints{number})); }

Value* Builder::scalar(double number, ElementType type) {
  return constant(decant::convert(Tensor::of({}, Reals{number}), type));
}

Value* Builder::add(Value* a, Value* b) { return op(ops::Add, {a, b}); }
Value* Builder::subtract(Value* a, Value* b) { return op(ops::Subtract, {a, b}); }
Value* Builder::multiply(Value* a, Value* b) { return op(ops::Multiply, {a, b}); }
Value* Builder::divide(Value* a, Value* b) { return op(ops::Divide, {a, b}); }

Value* Builder::convert(Value* x, ElementType type) {
  return x->element() == type ? x : op(ops::Convert, {x}, {{attr::destination_type, type}});
}

Value* Builder::reshape(Value* x, const Ints& target) {
  return op(ops::Reshape, {x, ints(target)}, {{attr::special_zero, true}});
}

Value* Builder::reshape(Value* x, Value* target) { return op(ops::Reshape, {x, target}); }

Value* Builder::squeeze(Value* x, const Ints& axes) {
  return axes.empty() ? x : op(ops::Squeeze, {x, ints(axes)});
}

Value* Builder::unsqueeze(Value* x, const Ints& axes) {
  return axes.empty() ? x : op(ops::Unsqueeze, {x, ints(axes)});
}

Value* Builder::transpose(Value* x, const Ints& order) {
  return op(ops::Transpose, {x, ints(order)});
}

Value* Builder::concat(Values parts, int64_t axis) {
  return op(ops::Concat, std::move(parts), {{attr::axis, axis}});
}

Value* Builder::slice(Value* x, int64_t axis, int64_t begin, int64_t end) {
  return op(ops::Slice, {x, ints({begin}), ints({end}), ints({1}), ints({axis})});
}

Value* Builder::gather(Value* x, Value* indices, int64_t axis) {
  return op(ops::Gather, {x, indices, integer(axis)});
}

Value* Builder::expand(Value* x, Value* shape) {
  return op(ops::Broadcast, {x, shape}, {{attr::broadcast_mode, BroadcastMode::bidirectional}});
}

Value* Builder::shape_of(Value* x) { return op(ops::ShapeOf, {x}); }

Value* Builder::sizes_of(Value* x, const Ints& axes) {
  Value* shape = shape_of(x);
  return gather(shape, ints(axes), 0);
}

}  // namespace decant
