#pragma once

#include "decant/ir/ops/common_attrs.h"

namespace decant {

namespace attr {
inline constexpr Attr<bool> transpose_a{"transpose_a"};
inline constexpr Attr<bool> transpose_b{"transpose_b"};
inline constexpr Attr<bool> causal{"causal"};
}  // namespace attr

namespace ops {
/// NumPy's matmul. `transpose_a` and `transpose_b` swap the last two axes of a matrix operand.
extern const OpDef& MatMul;
/// (query [..., L, E], key [..., S, E], value [..., S, V], mask?, scale?) -> [..., L, V]:
/// softmax(query * key^T * scale + mask) * value. The leading axes broadcast, the mask's too. A
/// boolean mask keeps the places where it is true. The scale is 1 / sqrt(E) unless given. With
/// `causal` the mask is ignored, and query i sees the keys up to i.
extern const OpDef& ScaledDotProductAttention;
}  // namespace ops

/// c [m, n] = a [m, k] * b [k, n], all dense and row-major.
void multiply_matrices(const double* a, const double* b, double* c, int64_t m, int64_t k,
                       int64_t n);

}  // namespace decant
