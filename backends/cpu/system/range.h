#pragma once

#include <cstdint>

namespace decant::cpu {

constexpr int64_t divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

// The indices from `begin` up to, and without, `end`.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
};

// One of `parts` consecutive, nearly equal shares of `total` items, cut at multiples of `unit`.
constexpr Range share(int64_t total, int64_t parts, int64_t index, int64_t unit = 1) {
  const int64_t units = divide_up(total, unit);
  const int64_t begin = units * index / parts * unit;
  const int64_t end = units * (index + 1) / parts * unit;
  return {begin, end < total ? end : total};
}

}  // namespace decant::cpu
