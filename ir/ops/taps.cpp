#include "decant/ir/ops/taps.h"

#include <cmath>

namespace decant {

Taps combine(const Taps& outer, const Taps& inner, int64_t size) {
  Taps taps;
  for (const Tap& a : outer) {
    for (const Tap& b : inner) {
      taps.push_back({a.offset * size + b.offset, a.weight * b.weight});
    }
  }
  return taps;
}

double sample(const double* channel, const Taps& taps) {
  double total = 0;
  for (const Tap& tap : taps) {
    total += tap.weight * channel[tap.offset];
  }
  return total;
}

Taps linear_taps(double position, int64_t size) {
  Taps taps;
  for (const double pixel : {std::floor(position), std::floor(position) + 1}) {
    if (pixel >= 0 && pixel < size)
      taps.push_back({static_cast<int64_t>(pixel), 1 - std::abs(position - pixel)});
  }
  return taps;
}

Dims dims_of(const Inference& in, size_t input, int64_t rank) {
  if (!in.shape(input).has_rank()) return Shape::unknown_of_rank(rank).dims();
  require(in.shape(input).rank() == rank, "input {} must have {} axes", input, rank);
  return in.shape(input).dims();
}

}  // namespace decant
