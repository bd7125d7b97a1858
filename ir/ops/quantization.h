#pragma once

#include "decant/ir/ops/elementwise.h"

namespace decant {

namespace attr {
inline constexpr Attr<int64_t> levels{"levels"};
}  // namespace attr

namespace ops {
/// (x, input_low, input_high, output_low, output_high), all broadcast. Snaps x to the nearest of
/// `levels` even steps across the input range, ties to even, and gives that step of the output
/// range.
extern const OpDef& FakeQuantize;
}  // namespace ops

}  // namespace decant
