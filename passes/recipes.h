#pragma once

#include <optional>
#include <vector>

#include "decant/ir/graph.h"

// Constants that are computed from others block by block, each time they are read, so that
// changing a weight takes no memory. Each function declines once recipes nest too deeply.

namespace decant {

/// A number for each element of a tensor, where runs of elements share one.
struct Periodic {
  float at(int64_t element) const { return numbers[element / run % numbers.size()]; }

  std::vector<float> numbers;
  int64_t run = 1;
};

/// How f32 weights follow from 8-bit or 4-bit integers: (stored - zero point) * each of the scales.
struct Dequantization {
  Constant stored;
  std::optional<Periodic> zero_point;
  std::vector<Periodic> scales;
};

Constant dequantized(Dequantization steps);
/// The steps behind a constant that `dequantized` made, for a device that keeps weights small.
const Dequantization* dequantization_of(const Constant& constant);
/// The output of a node with constant inputs, if the node starts or continues a dequantization.
std::optional<Constant> computed_dequantization(const Node& node);

/// An f32 constant with element i multiplied by `factors[i / run % factors.size()]`.
std::optional<Constant> scaled(const Constant& weights, std::vector<float> factors, int64_t run);

/// A numeric constant with its axes in another order.
std::optional<Constant> transposed(const Constant& weights, const Ints& order);

/// The output of an elementwise node whose inputs are all constant. Inputs that are smaller than
/// the output are kept in memory.
std::optional<Constant> computed_elementwise(const Node& node);

}  // namespace decant
