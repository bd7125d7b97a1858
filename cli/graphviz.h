#pragma once

#include <string>

namespace decant::cli {

/// Writes a graph in the DOT language to a `.dot` file as it is, or has Graphviz draw it as `.svg`,
/// `.png` or `.pdf`.
void draw(const std::string& dot, const std::string& path);

}  // namespace decant::cli
