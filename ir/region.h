#pragma once

#include <unordered_map>

#include "decant/ir/builder.h"

namespace decant {

class Region;

template <class T>
Tensor vector_tensor(const std::vector<T>& elements) {
  return Tensor::of({std::ssize(elements)}, elements);
}

/// A value that knows where to build, so that one can write `(x - mean) / deviation`.
/// A default Expr stands for an input or an output that is left out.
class Expr {
 public:
  Expr() = default;
  Expr(Region& region, Value* value) : region_(&region), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  Value* value() const { return value_; }
  Value* operator->() const { return value_; }
  Region& region() const { return *region_; }

  ElementType type() const { return value_->element(); }
  const Shape& shape() const { return value_->shape(); }
  int64_t rank() const { return value_->rank(); }

 private:
  Region* region_ = nullptr;
  Value* value_ = nullptr;
};
using Exprs = std::vector<Expr>;

/// What an importer returns: one value per output. One that the node does not want may be absent.
struct Outputs : Exprs {
  Outputs(Expr only) : Exprs{only} {}
  Outputs(Exprs all) : Exprs(std::move(all)) {}
  Outputs(std::initializer_list<Expr> all) : Exprs(all) {}
};

/// A graph under construction: the model's, or a body inside another region.
class Region {
 public:
  explicit Region(Region* outer = nullptr);
  /// Builds where `builder` does, in a graph that is another's.
  explicit Region(const Builder& builder) : builder_(builder) {}
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  Graph& graph() { return builder_.graph(); }
  Builder& builder() { return builder_; }
  /// How many regions lie around this one.
  int depth() const { return depth_; }

  Expr constant(const Constant& contents) { return {*this, builder_.constant(contents)}; }
  Expr ints(const Ints& numbers) { return {*this, builder_.ints(numbers)}; }
  Expr integer(int64_t number) { return {*this, builder_.integer(number)}; }
  Expr scalar(double number, ElementType type) { return {*this, builder_.scalar(number, type)}; }
  /// A body's next parameter.
  Expr parameter(const ValueType& type);

  /// A value of this region or of one around it, as this region sees it. A constant is repeated
  /// here; anything else becomes a further parameter.
  Expr adopt(Expr x);
  /// What the outer region must pass for the parameters that `adopt` has added, in their order.
  const Exprs& captures() const { return captures_; }

  /// Ends a body, and gives its graph away.
  Body finish(const Exprs& results);

 private:
  Region* outer_ = nullptr;
  int depth_ = 0;
  Graph graph_;
  Builder builder_{graph_};
  Exprs captures_;
  std::unordered_map<const Value*, Value*> adopted_;
};

}  // namespace decant
