#include "decant/ir/algebra.h"

#include <algorithm>
#include <utility>

#include "decant/ir/convert.h"
#include "decant/ir/error.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/shapes.h"

namespace decant {
namespace {

constexpr ElementType i64 = ElementType::i64;

Expr expr_of(const Operand& operand) {
  const Expr* expr = std::get_if<Expr>(&operand.held);
  return expr ? *expr : Expr();
}

/// The operand as a value of `region`, a literal as a constant of `type`.
Expr materialize(Region& region, const Operand& operand, ElementType type) {
  if (const auto* expr = std::get_if<Expr>(&operand.held)) return region.adopt(*expr);
  if (const auto* real = std::get_if<double>(&operand.held)) return region.scalar(*real, type);
  const auto* list = std::get_if<Ints>(&operand.held);
  const Tensor numbers =
      list ? vector_tensor(*list) : Tensor::of({}, Ints{std::get<int64_t>(operand.held)});
  return region.constant(convert(numbers, type));
}

/// Two operands of which one may be a literal, as values of one type.
std::pair<Expr, Expr> matched(const Operand& a, const Operand& b) {
  const Expr left = expr_of(a);
  const Expr right = expr_of(b);
  if (left && right) return {left, right};
  if (left) return {left, materialize(left.region(), b, left.type())};
  return {materialize(right.region(), a, right.type()), right};
}

Region& innermost(Region& outermost, const Operands& operands) {
  Region* region = &outermost;
  for (const Operand& operand : operands) {
    const Expr expr = expr_of(operand);
    if (expr && expr.region().depth() > region->depth()) region = &expr.region();
  }
  return *region;
}

/// The elements of a part of a vector, if they are known.
std::optional<Ints> known_ints(const Operand& part) {
  if (const auto* list = std::get_if<Ints>(&part.held)) return *list;
  if (const auto* number = std::get_if<int64_t>(&part.held)) return Ints{*number};
  return expr_of(part)->ints();
}

}  // namespace

Exprs build_all(const OpDef& op, const Operands& operands, const Attributes& attrs) {
  const auto is_expr = [](const Operand& operand) { return static_cast<bool>(expr_of(operand)); };
  const auto first = std::ranges::find_if(operands, is_expr);
  require(first != operands.end(), "it needs at least one input");
  const Expr model = expr_of(*first);
  Region& region = innermost(model.region(), operands);

  Values inputs;
  for (const Operand& operand : operands) {
    if (std::holds_alternative<Expr>(operand.held) && !is_expr(operand)) break;
    const ElementType type = std::holds_alternative<double>(operand.held) ? model.type() : i64;
    inputs.push_back(materialize(region, operand, type).value());
  }
  Exprs outputs;
  for (Value* output : region.builder().node(op, std::move(inputs), attrs)->outputs()) {
    outputs.emplace_back(region, output);
  }
  return outputs;
}

Expr build(const OpDef& op, const Operands& operands, const Attributes& attrs) {
  return build_all(op, operands, attrs).front();
}

Expr binary(const OpDef& op, const Operand& a, const Operand& b) {
  const auto [left, right] = matched(a, b);
  return build(op, {left, right});
}

Expr operator+(const Operand& a, const Operand& b) { return binary(ops::Add, a, b); }
Expr operator-(const Operand& a, const Operand& b) { return binary(ops::Subtract, a, b); }
Expr operator*(const Operand& a, const Operand& b) { return binary(ops::Multiply, a, b); }
Expr operator/(const Operand& a, const Operand& b) { return binary(ops::Divide, a, b); }
Expr operator%(const Operand& a, const Operand& b) { return binary(ops::FloorMod, a, b); }
Expr operator<(const Operand& a, const Operand& b) { return binary(ops::Less, a, b); }
Expr operator>(const Operand& a, const Operand& b) { return binary(ops::Greater, a, b); }
Expr operator<=(const Operand& a, const Operand& b) { return binary(ops::LessEqual, a, b); }
Expr operator>=(const Operand& a, const Operand& b) { return binary(ops::GreaterEqual, a, b); }
Expr operator&(const Operand& a, const Operand& b) { return binary(ops::LogicalAnd, a, b); }
Expr operator|(const Operand& a, const Operand& b) { return binary(ops::LogicalOr, a, b); }
Expr operator~(Expr truth) { return build(ops::LogicalNot, {truth}); }
Expr operator-(Expr x) { return build(ops::Negative, {x}); }
Expr equal(const Operand& a, const Operand& b) { return binary(ops::Equal, a, b); }
Expr minimum(const Operand& a, const Operand& b) { return binary(ops::Minimum, a, b); }
Expr maximum(const Operand& a, const Operand& b) { return binary(ops::Maximum, a, b); }
Expr abs(Expr x) { return build(ops::Abs, {x}); }
Expr floor(Expr x) { return build(ops::Floor, {x}); }
Expr sqrt(Expr x) { return build(ops::Sqrt, {x}); }
Expr exp(Expr x) { return build(ops::Exp, {x}); }
Expr log(Expr x) { return build(ops::Log, {x}); }

Expr clip(Expr x, const Operand& low, const Operand& high) {
  const auto* least = std::get_if<double>(&low.held);
  const auto* most = std::get_if<double>(&high.held);
  if (!least || !most || !(*least < *most)) return minimum(maximum(x, low), high);
  return build(ops::Clamp, {x}, {{attr::min, *least}, {attr::max, *most}});
}

Expr where(Expr condition, const Operand& if_true, const Operand& if_false) {
  const auto [yes, no] = matched(if_true, if_false);
  return build(ops::Select, {condition, yes, no});
}

Expr cast(Expr x, ElementType type) {
  return {x.region(), x.region().builder().convert(x.value(), type)};
}

Expr widened(Expr x) {
  return is_float(x.type()) && bit_width(x.type()) < 32 ? cast(x, ElementType::f32) : x;
}

Expr plus_optional(Expr x, Expr term) { return term ? x + term : x; }

Expr shape_of(Expr x) {
  if (x.shape().is_static()) return x.region().ints(x.shape().to_ints());
  return build(ops::ShapeOf, {x});
}

Expr size_of(Expr x, int64_t axis) {
  if (x.shape().has_rank() && x.shape()[axis].is_static()) {
    return x.region().ints({x.shape()[axis].value()});
  }
  return gather(shape_of(x), Ints{axis}, 0);
}

Expr sizes_of(Expr x, int64_t begin, int64_t end) { return slice(shape_of(x), 0, begin, end); }

Expr product_of(Expr sizes) { return reduce(ops::ReduceProd, sizes, Ints{0}, Axes::keep); }

int64_t fixed_size(Expr x, int64_t axis, std::string_view what) {
  require(x.shape().has_rank() && x.shape()[axis].is_static(),
          "{} must be fixed, but it is axis {} of {}; fix the model's input shapes with --input",
          what, axis, x.shape());
  return x.shape()[axis].value();
}

Expr vector_of(Region& region, const Operands& parts) {
  Exprs pieces;
  Ints literals;
  for (const Operand& part : parts) {
    if (const std::optional<Ints> known = known_ints(part)) {
      literals.insert(literals.end(), known->begin(), known->end());
      continue;
    }
    if (!literals.empty()) pieces.push_back(region.ints(std::exchange(literals, {})));
    const Expr piece = cast(expr_of(part), i64);
    pieces.push_back(piece.shape() == Shape() ? unsqueeze(piece, {0}) : piece);
  }
  if (!literals.empty() || pieces.empty()) pieces.push_back(region.ints(literals));
  return concatenate(pieces, 0);
}

Expr as_scalar(Expr x) { return x.shape() == Shape() ? x : reshape(x, {}); }

Expr arange(Expr count) {
  return build(ops::Range, {0, as_scalar(cast(count, i64)), 1}, {{attr::output_type, i64}});
}

Expr from_front(Expr index, const Operand& size) { return where(index < 0, index + size, index); }

Expr reshape(Expr x, const Operands& sizes) {
  return build(ops::Reshape, {x, vector_of(x.region(), sizes)});
}

Expr expand(Expr x, const Operands& sizes) {
  return build(ops::Broadcast, {x, vector_of(x.region(), sizes)},
               {{attr::broadcast_mode, BroadcastMode::bidirectional}});
}

Expr filled(Region& region, double number, ElementType type, const Operands& sizes) {
  return build(ops::Broadcast, {region.scalar(number, type), vector_of(region, sizes)});
}

Expr with_rank(Expr x, int64_t rank) {
  if (!x.shape().has_rank()) {
    // Unlike a Gather, a Reshape fails if the rank turns out to be another.
    return reshape(x, {reshape(shape_of(x), {rank})});
  }
  if (x.rank() == rank) return x;
  throw OperandError(concat("expected a tensor with {} axes, found {}", rank, x->type()));
}

Expr squeeze(Expr x, const Ints& axes) {
  return {x.region(), x.region().builder().squeeze(x.value(), axes)};
}

Expr unsqueeze(Expr x, const Ints& axes) {
  return {x.region(), x.region().builder().unsqueeze(x.value(), axes)};
}

Expr along_axis(Expr vector, int64_t axis, int64_t rank) {
  if (vector.shape() == Shape()) return vector;
  Ints others = iota(0, rank);
  std::erase(others, normalize_axis(axis, rank));
  return unsqueeze(with_rank(vector, 1), others);
}

Expr positions(Expr x, int64_t axis) {
  return along_axis(arange(size_of(x, axis)), axis, x.rank());
}

Expr flatten(Expr x, int64_t axis) {
  const Expr columns = product_of(sizes_of(x, axis));
  if (columns->scalar() > 0) return reshape(x, {-1, columns});
  return reshape(x, {product_of(sizes_of(x, 0, axis)), columns});
}

Expr transpose(Expr x, const Ints& order) {
  const Node& before = *x->producer();
  const std::optional<Ints> first =
      before.is(ops::Transpose) ? before.input(1)->ints() : std::nullopt;
  if (first && !order.empty() && first->size() == order.size()) {
    Ints both;
    for (const int64_t axis : normalize_axes(order, std::ssize(order))) {
      both.push_back((*first)[axis]);
    }
    return transpose({x.region(), before.input(0)}, both);
  }
  return order == iota(0, std::ssize(order)) ? x : build(ops::Transpose, {x, order});
}

Expr move_axis(Expr x, int64_t from, int64_t to) {
  Ints order = iota(0, x.rank());
  from = normalize_axis(from, x.rank());
  std::erase(order, from);
  order.insert(order.begin() + normalize_axis(to, x.rank()), from);
  return transpose(x, order);
}

Expr concatenate(const Exprs& parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  return build(ops::Concat, Operands(parts.begin(), parts.end()), {{attr::axis, axis}});
}

Expr stack(Exprs parts, int64_t axis) {
  for (Expr& part : parts) {
    part = unsqueeze(part, {axis});
  }
  return concatenate(parts, axis);
}

Expr slice(Expr x, int64_t axis, const Operand& begin, const Operand& end, int64_t step) {
  const Expr starts = vector_of(x.region(), {begin});
  const Expr stops = vector_of(x.region(), {end});
  return build(ops::Slice, {x, starts, stops, Ints{step}, Ints{axis}});
}

Expr flip(Expr x, int64_t axis) { return slice(x, axis, -1, -to_end, -1); }

Exprs split_evenly(Expr x, int64_t axis, int64_t parts) {
  const Expr length = size_of(x, axis) / parts;
  return build_all(ops::VariadicSplit, {x, axis, vector_of(x.region(), Operands(parts, length))});
}

Expr gather(Expr x, const Operand& indices, int64_t axis) {
  return build(ops::Gather, {x, indices, axis});
}

Expr pad_axis(Expr x, int64_t axis, const Operand& before, const Operand& after) {
  axis = normalize_axis(axis, x.rank());
  const auto per_axis = [&](const Operand& count) {
    return vector_of(x.region(), {Ints(axis, 0), count, Ints(x.rank() - axis - 1, 0)});
  };
  return build(ops::Pad, {x, per_axis(before), per_axis(after), 0.0});
}

Expr reduce(const OpDef& op, Expr x, const Operand& axes, Axes reduced) {
  return build(op, {x, axes}, {{attr::keep_dims, reduced == Axes::keep}});
}

Expr sum(Expr x, const Ints& axes, Axes reduced) {
  return reduce(ops::ReduceSum, x, axes, reduced);
}

Expr mean(Expr x, const Ints& axes, Axes reduced) {
  return reduce(ops::ReduceMean, x, axes, reduced);
}

Expr all_axes(Expr x) {
  if (x.shape().has_rank()) return x.region().ints(iota(0, x.rank()));
  return arange(shape_of(shape_of(x)));
}

Expr is_listed(Expr axes, int64_t rank) {
  const Expr column = reshape(from_front(axes, rank), {product_of(shape_of(axes)), 1});
  return reduce(ops::ReduceLogicalOr, equal(column, iota(0, rank)), Ints{0}, Axes::drop);
}

Expr matmul(Expr a, Expr b) { return build(ops::MatMul, {a, b}); }

Expr matmul_transposed(Expr a, Expr b) {
  return build(ops::MatMul, {a, b}, {{attr::transpose_b, true}});
}

}  // namespace decant
