#pragma once

// Ops on the paths that a sequence model's steps allow.

#include "decant/ir/op.h"

namespace decant::ops {

/// (tokens [T, N, beams], parents [T, N, beams], lengths [N], end token) -> [T, N, beams]: each
/// beam's tokens, traced back through its parents, and the end token from its first one on.
extern const OpDef& GatherTree;

/// (logits [N, T, C], their lengths [N], labels [N, L], their lengths [N], blank?) -> [N]: minus
/// the logarithm of the odds of all paths that spell the labels. The blank is C - 1 unless given.
extern const OpDef& CTCLoss;

}  // namespace decant::ops
