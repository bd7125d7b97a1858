#pragma once

#include <cstdint>
#include <span>

// The vector loops behind f16 compression.

namespace decant {

/// The magnitudes in a run of floats, as far as f16 cares. Infinities and NaN, which f16 keeps,
/// are not counted.
struct Magnitudes {
  float largest = 0;
  int64_t non_zero = 0;
  /// Not zero, but below the threshold that `measure` was given.
  int64_t tiny = 0;
};

Magnitudes measure(std::span<const float> numbers, float threshold);

/// Rounds to nearest, ties to even, and writes the bits of each f16.
void round_to_half(std::span<const float> numbers, uint16_t* halves);

}  // namespace decant
