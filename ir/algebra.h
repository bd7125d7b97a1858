#pragma once

// The notation in which frontends and rewrites spell out an op. Each function adds nodes to the
// innermost region that one of its operands belongs to.

#include <limits>
#include <variant>

#include "decant/ir/region.h"

namespace decant {

/// An Expr, or a literal that becomes a constant once its region and its type are known.
struct Operand {
  Operand(Expr expr) : held(expr) {}
  Operand(double number) : held(number) {}
  Operand(std::integral auto number) : held(static_cast<int64_t>(number)) {}
  Operand(Ints numbers) : held(std::move(numbers)) {}

  std::variant<Expr, double, int64_t, Ints> held;
};
using Operands = std::vector<Operand>;

/// Adds a node. Integer literals become i64, and real ones take the type of the first Expr.
/// Absent Exprs at the end are dropped.
Exprs build_all(const OpDef& op, const Operands& operands, const Attributes& attrs = {});
/// The first output of `build_all`.
Expr build(const OpDef& op, const Operands& operands, const Attributes& attrs = {});

// Element by element. A literal takes the type of the operand beside it.
Expr binary(const OpDef& op, const Operand& a, const Operand& b);
Expr operator+(const Operand& a, const Operand& b);
Expr operator-(const Operand& a, const Operand& b);
Expr operator*(const Operand& a, const Operand& b);
/// Integers round toward zero.
Expr operator/(const Operand& a, const Operand& b);
/// With the sign of the divisor.
Expr operator%(const Operand& a, const Operand& b);
Expr operator<(const Operand& a, const Operand& b);
Expr operator>(const Operand& a, const Operand& b);
Expr operator<=(const Operand& a, const Operand& b);
Expr operator>=(const Operand& a, const Operand& b);
Expr operator&(const Operand& a, const Operand& b);
Expr operator|(const Operand& a, const Operand& b);
Expr operator~(Expr truth);
Expr operator-(Expr x);
Expr equal(const Operand& a, const Operand& b);
Expr minimum(const Operand& a, const Operand& b);
Expr maximum(const Operand& a, const Operand& b);
Expr clip(Expr x, const Operand& low, const Operand& high);
/// At least one of the two choices is an Expr.
Expr where(Expr condition, const Operand& if_true, const Operand& if_false);
Expr abs(Expr x);
Expr floor(Expr x);
Expr sqrt(Expr x);
Expr exp(Expr x);
Expr log(Expr x);
Expr cast(Expr x, ElementType type);
/// A float narrower than f32 as f32; anything else as it is.
Expr widened(Expr x);
/// `x + term`, or `x` if the term is absent.
Expr plus_optional(Expr x, Expr term);

// Sizes are i64 vectors, also when there is just one.
Expr shape_of(Expr x);
Expr size_of(Expr x, int64_t axis);
/// The sizes of the axes [begin, end), by Python's rules.
inline constexpr int64_t to_end = std::numeric_limits<int64_t>::max();
Expr sizes_of(Expr x, int64_t begin, int64_t end = to_end);
/// The product of some sizes, as one size.
Expr product_of(Expr sizes);
/// The size of an axis that must be known before the model runs. `what` names it in the refusal.
int64_t fixed_size(Expr x, int64_t axis, std::string_view what);
/// Integers, scalars and vectors joined into one i64 vector.
Expr vector_of(Region& region, const Operands& parts);
/// The one element of a tensor, with rank 0.
Expr as_scalar(Expr x);
/// 0, 1, ..., count - 1 as i64.
Expr arange(Expr count);
/// A position in [0, size) from one that may count from the back.
Expr from_front(Expr index, const Operand& size);

/// The sizes are joined by `vector_of`; one may be -1.
Expr reshape(Expr x, const Operands& sizes);
/// Stretches both ways, as in NumPy.
Expr expand(Expr x, const Operands& sizes);
Expr filled(Region& region, double number, ElementType type, const Operands& sizes);
/// `x` itself, with its rank made known where an op's specification fixes it.
Expr with_rank(Expr x, int64_t rank);
Expr squeeze(Expr x, const Ints& axes);
Expr unsqueeze(Expr x, const Ints& axes);
/// A vector (or a scalar) shaped to run along one axis of a tensor of this rank.
Expr along_axis(Expr vector, int64_t axis, int64_t rank);
/// The index on one axis of each of x's elements, shaped to broadcast against x.
Expr positions(Expr x, int64_t axis);
/// The axes before `axis` as one, and the others as another.
Expr flatten(Expr x, int64_t axis);
Expr transpose(Expr x, const Ints& order);
Expr move_axis(Expr x, int64_t from, int64_t to);
Expr concatenate(const Exprs& parts, int64_t axis);
/// Joins the parts along a new axis.
Expr stack(Exprs parts, int64_t axis);
/// x[begin:end:step] along one axis, by Python's rules.
Expr slice(Expr x, int64_t axis, const Operand& begin, const Operand& end, int64_t step = 1);
Expr flip(Expr x, int64_t axis);
/// Parts of equal size.
Exprs split_evenly(Expr x, int64_t axis, int64_t parts);
/// A literal index drops the axis.
Expr gather(Expr x, const Operand& indices, int64_t axis);
/// Zeros on both ends of one axis. A negative count crops.
Expr pad_axis(Expr x, int64_t axis, const Operand& before, const Operand& after);

enum class Axes { drop, keep };
Expr reduce(const OpDef& op, Expr x, const Operand& axes, Axes reduced);
Expr sum(Expr x, const Ints& axes, Axes reduced = Axes::drop);
Expr mean(Expr x, const Ints& axes, Axes reduced = Axes::drop);
/// Every axis of x, whether or not its rank is known.
Expr all_axes(Expr x);
/// For each of `rank` axes, whether it is among `axes`, which may count from the back.
Expr is_listed(Expr axes, int64_t rank);
Expr matmul(Expr a, Expr b);
/// a times the transpose of b.
Expr matmul_transposed(Expr a, Expr b);

}  // namespace decant
