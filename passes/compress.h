#pragma once

#include "decant/ir/graph.h"

namespace decant {

/// The metadata key that marks a Convert which only restores the type of compressed weights.
inline constexpr std::string_view decompression_mark = "decompression";

/// Stores f32 constants as f16, each behind a Convert back to f32. A constant that f16 would
/// damage stays as it is:
/// - one with a finite element beyond f16's range;
/// - the weights of a convolution, a matrix product or a lookup, if all are below f16's normal
///   range or most would lose nearly all their digits;
/// - any other constant, if even one element is below that range, or it holds only whole numbers
///   and one of them would change;
/// - a scalar, or a constant that feeds rounding, a comparison, a conversion to integers or a
///   size, where the smallest change can flip the result.
void compress_to_f16(Graph& graph);

/// An f32 constant rounded to f16, for a format that has no choice. Fails if an element overflows.
Constant as_f16(const Constant& floats);

}  // namespace decant
