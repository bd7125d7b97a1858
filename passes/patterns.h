#pragma once

#include <optional>

#include "decant/ir/builder.h"

// The small steps from which rules match their patterns. Each takes null and passes it on, so
// that steps chain without checks between them.

namespace decant {

/// The node that makes `value`, if it is an `op`.
Node* made_by(const Value* value, const OpDef& op);
/// `made_by`, and only if nothing else uses the value, so that a rewrite does not repeat work.
Node* made_only_by(const Value* value, const OpDef& op);

/// The input of a binary node that is not `one`; null if `one` is not an input.
Value* other_input(const Node* node, const Value* one);

/// A binary node's inputs, where one is constant: the second or, if the op commutes, either.
struct WithConstant {
  Value* variable = nullptr;
  Value* constant = nullptr;

  explicit operator bool() const { return variable != nullptr; }
};
WithConstant split_constant(const Node* node);

/// Whether a value is a constant with one element, equal to `number` up to f32's rounding.
bool is_about(const Value* value, double number);
bool is_about(double a, double b);

/// A value written as `factor * base`, through products and quotients with one-element constants
/// that nothing else uses and that change no shape.
struct Scaled {
  Value* base;
  double factor = 1;
};
Scaled strip_scale(Value* value);

/// One number per channel, from a constant that varies along no other axis of a tensor of `rank`.
std::optional<Reals> per_channel(const Value* operand, int64_t rank, int64_t axis,
                                 int64_t channels);
/// The reverse: a constant of x's type and rank, with the numbers along `axis`.
Value* channel_constant(Builder& builder, const Reals& numbers, const Value* x, int64_t axis);

/// An Add of one constant number per channel.
struct Bias {
  const Node* sum;
  Reals numbers;
};
/// The bias that is the only use of `value`, whose channels are on `axis`.
std::optional<Bias> bias_after(const Value* value, int64_t axis);

/// The constant order of a Transpose node, with no negative axes.
std::optional<Ints> transpose_order(const Node* node);
bool swaps_last_axes(std::optional<Ints> order);
/// Whether a MatMul is going to take a Transpose in as one of its flags.
bool is_absorbed_by_product(const Node& transpose);
/// The constant axes in `node`'s second input, sorted and not negative.
std::optional<Ints> sorted_axes(const Node* node);

}  // namespace decant
