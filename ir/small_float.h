#pragma once

#include <cstdint>

#include "decant/ir/element_type.h"

// The floating-point types of 8 bits and fewer, which are few enough to list.

namespace decant {

double decode_small_float(ElementType type, uint8_t code);
/// The nearest code, ties to even.
uint8_t encode_small_float(ElementType type, double value);

}  // namespace decant
