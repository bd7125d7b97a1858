#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Reading text, the same in every locale.

namespace decant {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

/// The trimmed parts between separators. Blank text has no parts.
std::vector<std::string_view> split(std::string_view text, char separator);

int64_t parse_integer(std::string_view text);
uint64_t parse_unsigned(std::string_view text);
double parse_real(std::string_view text);
/// true, false, 1 or 0, in any letter case.
bool parse_bool(std::string_view text);

}  // namespace decant
