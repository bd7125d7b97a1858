#pragma once

// What the ops that read an image between its pixels share.

#include "decant/ir/op.h"

namespace decant {

/// A sample is the weighted sum of some pixels of one channel.
struct Tap {
  int64_t offset;
  double weight;
};
using Taps = std::vector<Tap>;

/// The taps over some axes, extended by those along one more axis of this size.
Taps combine(const Taps& outer, const Taps& inner, int64_t size);
double sample(const double* channel, const Taps& taps);
/// Linear interpolation along one axis, with zeros beyond it.
Taps linear_taps(double position, int64_t size);

/// An input's sizes, which must be `rank` many.
Dims dims_of(const Inference& in, size_t input, int64_t rank);

}  // namespace decant
