#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace decant {

/// "; did you mean 'a' or 'b'?" with the known names nearest to `given`; empty if none is near.
std::string suggestion(std::string_view given, const std::vector<std::string>& known);

}  // namespace decant
