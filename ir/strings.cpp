#include "decant/ir/strings.h"

#include <charconv>

#include "decant/ir/error.h"

namespace decant {
namespace {

template <class Number>
Number parse_number(std::string_view text, std::string_view expected) {
  std::string_view digits = trim(text);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  Number number{};
  const auto [end, status] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  require(status == std::errc{} && end == digits.data() + digits.size(), "expected {}, found '{}'",
          expected, text);
  return number;
}

std::string shift_letters(std::string_view text, char from_a, char to_a) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= from_a && letter <= from_a + ('z' - 'a')) letter += to_a - from_a;
  }
  return result;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return text.substr(0, 0);
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string lower_case(std::string_view text) { return shift_letters(text, 'A', 'a'); }
std::string upper_case(std::string_view text) { return shift_letters(text, 'a', 'A'); }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  if (trim(text).empty()) return parts;
  for (size_t end = text.find(separator); end != std::string_view::npos;
       end = text.find(separator)) {
    parts.push_back(trim(text.substr(0, end)));
    text.remove_prefix(end + 1);
  }
  parts.push_back(trim(text));
  return parts;
}

int64_t parse_integer(std::string_view text) {
  return parse_number<int64_t>(text, "a whole number");
}

uint64_t parse_unsigned(std::string_view text) {
  return parse_number<uint64_t>(text, "a whole number that is not negative");
}

double parse_real(std::string_view text) { return parse_number<double>(text, "a number"); }

bool parse_bool(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "1") return true;
  require(word == "false" || word == "0", "expected true or false, found '{}'", text);
  return false;
}

}  // namespace decant
