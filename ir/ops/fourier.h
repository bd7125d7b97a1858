#pragma once

// Discrete Fourier transforms. Complex tensors have a last axis of size 2, which the listed axes
// do not count. Each op takes (data, axes, signal sizes?); an axis is cut or padded with zeros to
// its signal size, unless that is -1. The inverses divide by the sizes.

#include "decant/ir/op.h"

namespace decant::ops {

extern const OpDef &DFT, &IDFT;
/// From real to complex. The last listed axis keeps its first size / 2 + 1 frequencies.
extern const OpDef& RDFT;
/// The inverse of that. The last listed axis has the signal size 2 * (size - 1) unless given one.
extern const OpDef& IRDFT;

}  // namespace decant::ops
