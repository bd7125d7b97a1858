#pragma once

#include "decant/ir/ops/common_attrs.h"

// Ops that work element by element. Inputs broadcast as in NumPy and share one element type.
// Integer arithmetic wraps.

namespace decant {

/// `none` asks for equal shapes, on which it agrees with `numpy`.
enum class AutoBroadcast { numpy, none };
enum class GeluMode { erf, tanh };
enum class RoundMode { half_to_even, half_away_from_zero };

namespace attr {
inline constexpr Attr<AutoBroadcast> auto_broadcast{"auto_broadcast", "numpy none"};
inline constexpr Attr<GeluMode> approximation_mode{"approximation_mode", "ERF TANH"};
inline constexpr Attr<RoundMode> round_mode{"mode", "half_to_even half_away_from_zero"};
inline constexpr Attr<ElementType> destination_type{"destination_type"};
inline constexpr Attr<bool> rounds_down{"rounds_down"};
inline constexpr Attr<bool> detect_negative{"detect_negative"};
inline constexpr Attr<bool> detect_positive{"detect_positive"};
inline constexpr Attr<double> min{"min"};
inline constexpr Attr<double> max{"max"};
}  // namespace attr

namespace ops {

// Any numeric type.
extern const OpDef &Abs, &Negative, &Sign, &Relu, &Floor, &Ceiling, &Round;
/// min(max(x, `min`), `max`). For integers the bounds round inward.
extern const OpDef& Clamp;

// Floating-point types. Integers are computed in f64, and truncated.
extern const OpDef &Exp, &Log, &Sqrt, &Erf, &Sin, &Cos, &Tan, &Asin, &Acos, &Atan;
extern const OpDef &Sinh, &Cosh, &Tanh, &Asinh, &Acosh, &Atanh;
extern const OpDef &Sigmoid, &Gelu, &Elu, &Mish, &SoftPlus, &SoftSign;
/// x * sigmoid(x)
extern const OpDef& Swish;
/// clamp(x + 3, 0, 6) / 6, and x times that.
extern const OpDef &HSigmoid, &HSwish;

// Floating-point to boolean.
extern const OpDef &IsNaN, &IsInf, &IsFinite;

extern const OpDef &Add, &Subtract, &Multiply, &Power, &SquaredDifference;
/// NaN in either input gives NaN.
extern const OpDef &Maximum, &Minimum;
/// Integers round toward zero, or down if `rounds_down`. An integer divisor of 0 is an error.
extern const OpDef& Divide;
/// The remainder with the sign of the dividend, and with that of the divisor.
extern const OpDef &Mod, &FloorMod;
/// (x, slope): x < 0 ? x * slope : x
extern const OpDef& PRelu;

// To boolean. Equal and NotEqual also take strings.
extern const OpDef &Equal, &NotEqual, &Less, &LessEqual, &Greater, &GreaterEqual;
extern const OpDef &LogicalNot, &LogicalAnd, &LogicalOr, &LogicalXor;

extern const OpDef &BitwiseNot, &BitwiseAnd, &BitwiseOr, &BitwiseXor;
extern const OpDef &BitwiseLeftShift, &BitwiseRightShift;

/// (condition, if_true, if_false)
extern const OpDef& Select;
/// To `destination_type`, by the rules of `convert`.
extern const OpDef& Convert;

}  // namespace ops
}  // namespace decant
