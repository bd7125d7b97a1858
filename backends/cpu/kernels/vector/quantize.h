// The way from bytes into registers and back, for one vector of each of a tile's rows.
#pragma once

#include "decant/backends/cpu/kernels/vector/math.h"

namespace decant::cpu::DECANT_ISA {

// What lies beyond the extent is zero.
HWY_INLINE Bundle load_byte_rows(ConstBytes from, Extent extent) {
  Bundle values = 0.0f;
  DECANT_UNROLL
  for (int i = 0; i < kTileRows; ++i) {
    if (i < extent.rows) values.parts[i] = load_bytes(from.row(i), extent.columns);
  }
  return values;
}

// `column` is the values' place in the arrays of the quantization. The addend is optional.
HWY_INLINE void store_quantized(Bundle values, const Quantization& quantization, int64_t column,
                                ConstBytes addend, Bytes result, Extent extent) {
  constexpr float kToInteger = 0x1.8p23f;  // adding it leaves the nearest one in the low bits
  for (int64_t index = 0; index < quantization.count; ++index) {
    const Requantization& step = quantization.requantizations[index];
    values = each([](Vector x) { return hn::Round(x); }, clamped(values, step.low, step.high));
    values = multiply_add(values, load(step.scale + column), load(step.bias + column));
  }
  if (addend.data) {
    values = multiply_add(load_byte_rows(addend, extent), quantization.addend_step, values);
  }
  values = clamped(values, quantization.low, quantization.high) + kToInteger;
  DECANT_UNROLL
  for (int i = 0; i < kTileRows; ++i) {
    if (i >= extent.rows) break;
    store_bytes(bits_of(values.parts[i]) + splat_integer(quantization.zero_point), result.row(i),
                extent.columns);
  }
}

}  // namespace decant::cpu::DECANT_ISA
