#pragma once

#include <string>

#include "decant/ir/graph.h"

namespace decant {

/// Adds nodes to a graph at one place. Frontends and rewrites build with it alike.
class Builder {
 public:
  /// New nodes go in front of `before`, or at the end.
  explicit Builder(Graph& graph, Node* before = nullptr) : graph_(&graph), before_(before) {}

  Graph& graph() const { return *graph_; }

  Node* node(const OpDef& op, Values inputs, const Attributes& attrs = {});
  /// The first output of a new node.
  Value* op(const OpDef& op, Values inputs, const Attributes& attrs = {});

  Value* constant(const Constant& contents);
  /// An i64 vector.
  Value* ints(const Ints& numbers);
  /// An i64 scalar.
  Value* integer(int64_t number);
  Value* scalar(double number, ElementType type);
  /// A scalar with the element type of `model`.
  Value* scalar_like(double number, const Value* model) { return scalar(number, model->element()); }

  Value* add(Value* a, Value* b);
  Value* subtract(Value* a, Value* b);
  Value* multiply(Value* a, Value* b);
  /// Integers round toward zero.
  Value* divide(Value* a, Value* b);
  /// `x` itself if it has that type.
  Value* convert(Value* x, ElementType type);

  /// In `target`, 0 keeps the input's size on that axis and -1 takes what is left.
  Value* reshape(Value* x, const Ints& target);
  /// In `target`, 0 means 0.
  Value* reshape(Value* x, Value* target);
  /// These two do nothing for no axes.
  Value* squeeze(Value* x, const Ints& axes);
  Value* unsqueeze(Value* x, const Ints& axes);
  Value* transpose(Value* x, const Ints& order);
  Value* concat(Values parts, int64_t axis);
  /// x[begin:end] along one axis, with Python's rules for negative and outlying bounds.
  Value* slice(Value* x, int64_t axis, int64_t begin, int64_t end);
  Value* gather(Value* x, Value* indices, int64_t axis);
  /// Both operands stretch, as in NumPy.
  Value* expand(Value* x, Value* shape);

  /// The shape as an i64 vector.
  Value* shape_of(Value* x);
  /// The sizes of some axes, which may count from the back, as an i64 vector.
  Value* sizes_of(Value* x, const Ints& axes);

  /// The name that new nodes get.
  std::string name;

 private:
  Graph* graph_;
  Node* before_;
};

}  // namespace decant
