#pragma once

#include "decant/ir/op.h"

// The two ends of a single-shot detector. A box is (left, top, right, bottom), with the image
// running from 0 to 1. Each op's attributes are those of OpenVINO, declared beside it.

namespace decant::ops {

/// (grid size [2], image size [2]) -> f32 [2, 4 * boxes]: the anchor boxes of every cell, then
/// four variances for each.
extern const OpDef &PriorBox, &PriorBoxClustered;

/// (offsets, confidences, priors) -> [1, 1, rows, 7]: decodes the boxes and suppresses overlaps.
/// A row is (image, class, confidence, box); an image of -1 ends the list.
extern const OpDef& DetectionOutput;

}  // namespace decant::ops
