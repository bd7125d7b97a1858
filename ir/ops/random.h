#pragma once

#include "decant/ir/op.h"

namespace decant {

namespace attr {
inline constexpr Attr<int64_t> global_seed{"global_seed"};
inline constexpr Attr<int64_t> op_seed{"op_seed"};
}  // namespace attr

namespace ops {
/// (shape, low, high): floats of `output_type` in [low, high). With both seeds 0 every run draws
/// anew. Otherwise every run gives the same numbers, which in f32 are those of OpenVINO's first.
extern const OpDef& RandomUniform;
}  // namespace ops

}  // namespace decant
