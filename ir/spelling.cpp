#include "decant/ir/spelling.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "decant/ir/error.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view given, const std::vector<std::string>& known) {
  constexpr size_t most_shown = 3;
  const std::string typed = lower_case(given);
  std::set<std::pair<size_t, std::string_view>> near;
  for (const std::string& name : known) {
    const std::string candidate = lower_case(name);
    const size_t distance = edit_distance(typed, candidate);
    const bool is_part = typed.size() > 2 && candidate.find(typed) != std::string::npos;
    if (is_part || distance <= (typed.size() + 2) / 3) near.emplace(distance, name);
  }
  std::vector<std::string> shown;
  for (const auto& [distance, name] : near) {
    if (shown.size() < most_shown) shown.push_back(concat("'{}'", name));
  }
  return shown.empty() ? "" : concat("; did you mean {}?", join(shown, " or "));
}

}  // namespace decant
