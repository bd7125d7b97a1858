#pragma once

#include <cstdint>
#include <span>
#include <vector>

// Lists of sizes, strides and axes.

namespace decant {

using Ints = std::vector<int64_t>;

/// The most axes that a tensor may have.
inline constexpr int64_t max_rank = 32;

/// The product of the sizes. Fails if one is negative or the product is absurdly large.
int64_t element_count(std::span<const int64_t> dims);

/// begin, begin + 1, ..., end - 1
Ints iota(int64_t begin, int64_t end);

/// An axis in [0, rank), from one that may count from the back.
int64_t normalize_axis(int64_t axis, int64_t rank);
/// `normalize_axis` for each, in the given order. Fails if an axis is repeated.
Ints normalize_axes(Ints axes, int64_t rank);

bool contains(const Ints& list, int64_t number);

}  // namespace decant
