#pragma once

#include <string>
#include <string_view>

#include "decant/ir/graph.h"

// The text form of a graph, for tests and for reading:
//
//   graph (x: f32[batch,2]) {
//     w = f32[2,2] {1, 0, 0, 1}
//     y = MatMul(x, w, transpose_b=true)  # f32[batch,2]
//     return y, twice=y
//   }
//
// A name with other characters than letters, digits and `_./` is quoted. Dimensions of the same
// name are one symbol. Attributes at their defaults are left out. The parser also takes a constant
// in place of an input's name, and repeats a constant's elements until they fill its shape.

namespace decant {

std::string to_text(const Graph& graph);
/// Fails, naming the line, on anything malformed.
Graph parse_graph(std::string_view text);

/// One element as the text form writes it: exact, and as short as that allows.
std::string element_text(const Tensor& tensor, int64_t index);

}  // namespace decant
