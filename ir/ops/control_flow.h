#pragma once

#include <functional>

#include "decant/ir/op.h"

// Ops that run a body. A body's parameters must be declared widely enough for every tensor that
// they will be given: passes rely on those types.

namespace decant {

namespace attr {
inline constexpr Attr<Body> then_body{"then_body"};
inline constexpr Attr<Body> else_body{"else_body"};
inline constexpr Attr<Body> body{"body"};
inline constexpr Attr<int64_t> carried{"carried"};
inline constexpr Attr<bool> stacks{"stacks"};
}  // namespace attr

namespace ops {

/// (condition, then_body's arguments..., else_body's arguments...). Gives the results of the body
/// that the condition picks.
extern const OpDef& If;

/// (trip count, condition, carried values..., invariants...) -> (last carried values..., scans...)
///
/// Runs `body` while the condition holds, at most trip count times; -1 means no limit. The body
/// takes (iteration as an i64 scalar, carried values..., invariants...) and gives (condition,
/// carried values..., scan elements...). Each scan stacks its elements along a new first axis or,
/// without `stacks`, joins them along the first that they have. `carried` counts the carried
/// values.
extern const OpDef& Loop;

}  // namespace ops

using BodyRunner = std::function<Tensors(const Graph& body, std::span<const Tensor> arguments)>;

/// Evaluates an If or a Loop, for a device that has its own way to run the bodies.
Tensors run_control_flow(const OpDef& op, const Attributes& attrs, std::span<const Tensor> inputs,
                         const BodyRunner& run_body);

/// The inputs of an If node that go to one of its bodies.
template <class Input>
std::span<const Input> branch_arguments(std::span<const Input> inputs, size_t parameter_count,
                                        bool is_then) {
  return is_then ? inputs.subspan(1, parameter_count) : inputs.last(parameter_count);
}

}  // namespace decant
